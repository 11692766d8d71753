"""The user's own broker, over amqps."""

import subprocess
from contextlib import closing

import pytest

import workbench as wb
from workbench.infra.ports import LOOPBACK, free_ports
from workbench.scenario.service import choose_broker
from workbench.servers.rabbitmq.brokers.local import LocalBroker


class TlsBroker(LocalBroker):
    """It asks for the client's certificate too."""

    def _configuration(self, own):
        signed = (
            f"-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:{LOOPBACK} -addext basicConstraints=CA:FALSE"
        )
        for name, more in (("ca", ""), ("own", signed)):
            words = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
            subprocess.run(
                [self._prefix / "bin/openssl", *words.split()],
                cwd=self._folder,
                check=True,
                capture_output=True,
            )
        names = {"cacertfile": "ca.pem", "certfile": "own.pem", "keyfile": "own.key"}
        [self.tls_port], self.files = free_ports(1), {key: self._folder / name for key, name in names.items()}
        tls = self.files | {"verify": "verify_peer", "fail_if_no_peer_cert": "true"}
        listener = {"listeners.ssl.default": f"{LOOPBACK}:{self.tls_port}"}
        return super()._configuration(
            own | listener | {f"ssl_options.{key}": value for key, value in tls.items()}
        )


@pytest.mark.long
def test_network_faults_over_tls_and_certificates_that_will_not_do(run_service, shared, monkeypatch):
    broker = TlsBroker(choose_broker(None, False), shared.reaper)
    with closing(broker), broker.virtual_host("quorum") as vhost:

        def run(faults, files, **options):
            url = vhost.url(vhost.service, LOOPBACK, broker.tls_port).replace("amqp:", "amqps:")
            monkeypatch.setenv("THEIRS", f"{url}?{'&'.join(f'{key}={path}' for key, path in files.items())}")
            return run_service(faults, broker="env:THEIRS", **options)

        faults = [
            {"kind": "reset", "after": "publish"},
            {"kind": "service_kill", "after": "effect"},
            {"kind": "partition", "for": "200ms", "after": "ack", "nth": 2},
        ]
        done = run(faults, broker.files, messages=20)
        assert (done.passed, done.checks["faults_witnessed"].examined) == (True, 3), done.reasons
        assert "CERTIFICATE_VERIFY_FAILED" in run([], {}).reasons[0]
        assert "cannot set up the queues" in run([], {"cacertfile": broker.files["cacertfile"]}).reasons[0]
        with pytest.raises(wb.InputError, match="THEIRS: cannot use its cacertfile"):
            run([], {"cacertfile": "missing.pem"})
