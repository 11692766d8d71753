"""A cache, an output folder and a temporary folder that are not the usual ones."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from support import cli

import workbench as wb
from workbench.infra.installer import install
from workbench.infra.reaper import Reaper
from workbench.scenario.service import choose_broker
from workbench.servers.postgres import server as postgres
from workbench.servers.rabbitmq.brokers.local import PACKAGE, LocalBroker

# No user can look into this, root included.
UNREACHABLE = Path("x" * 300, "folder")


@pytest.fixture
def reaper():
    with closing(Reaper()) as reaper:
        yield reaper


@pytest.mark.long
def test_rabbitmq_runs_from_a_path_with_spaces_and_accents(reaper, monkeypatch):
    choice = choose_broker("local", False)
    prefix = install(PACKAGE, choice.detail)
    (folder := Path("mön cache é").absolute()).mkdir()
    (folder / prefix.name).symlink_to(prefix)
    monkeypatch.setenv("WORKBENCH_CACHE", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with closing(LocalBroker(choice, reaper)) as broker:
        assert broker.control("version").startswith(choice.detail)


def test_postgresql_starts_when_only_this_user_can_enter_the_temporary_folder(reaper, monkeypatch):
    (private := Path("private").absolute()).mkdir(0o700)
    monkeypatch.setattr(tempfile, "tempdir", str(private))
    with closing(postgres.Postgres(None, reaper)) as server:
        server.start()
        assert server.description.startswith("PostgreSQL ")


def test_a_cache_that_cannot_be_reached_is_named(monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE", str(UNREACHABLE))
    with pytest.raises(wb.InputError, match="WORKBENCH_CACHE can name another folder"):
        install(PACKAGE, "4.2")
    assert json.loads(cli("doctor", "--json").stdout)["RabbitMQ"].startswith("missing")


def test_a_folder_that_cannot_be_reached_is_refused():
    with pytest.raises(wb.InputError, match="there is no folder"):
        wb.audit(UNREACHABLE)
    with pytest.raises(wb.InputError, match=r"cannot read|there are no runs"):
        wb.open("latest", output_dir=UNREACHABLE)
