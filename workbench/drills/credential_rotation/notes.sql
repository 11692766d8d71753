-- applies: setting('drill') = 'credential-rotation'
select if(count(*) = 1, 'a login was', count(*) || ' logins were') || ' refused'
from dials
where outcome = 'login_refused'
having count(*) > 0
