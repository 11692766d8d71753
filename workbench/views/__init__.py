"""What people see: text, HTML, charts, notebooks and JUnit XML."""
