"""The last commit, installed outside the checkout from each kind of package, runs the tour."""

import json
import re

import pytest

from harness.cluster import running_cluster
from harness.installation import make, mirror, system_installation
from harness.process import ROOT, run, scratch_folder


@pytest.fixture
def root():
    with scratch_folder() as root:
        yield root


@pytest.fixture
def server(root):
    """A copy of the system's PostgreSQL under root, without idem."""
    return mirror(system_installation(), root)


def check_tour(server):
    with running_cluster(server) as cluster:
        cluster.create_database("tour", "tourist", extension=False)
        output = cluster.psql((ROOT / "examples/tour.sql").read_text(), "tour", "tourist")
    assert "shop/report|2|9980" in output


def test_the_pgxn_archive(server, root, tmp_path):
    make(ROOT, ["dist", f"DIST_DIR={tmp_path}"])
    (archive,) = tmp_path.glob("idem-*.zip")
    run(["unzip", archive], cwd=tmp_path)
    sources = tmp_path / archive.stem

    meta = json.loads((sources / "META.json").read_text())
    provided = meta["provides"]["idem"]
    assert archive.stem == f"idem-{meta['version']}" == f"idem-{provided['version']}"
    assert (sources / provided["file"]).exists() and (sources / provided["docfile"]).exists()

    make(sources, ["install", f"DESTDIR={root}"])
    check_tour(server)


def test_the_debian_package(server, root, tmp_path):
    make(ROOT, ["deb", f"DIST_DIR={tmp_path}"])
    (package,) = tmp_path.glob(f"postgresql-{server.major}-idem_*.deb")
    version = json.loads((ROOT / "META.json").read_text())["version"]
    assert run(["dpkg-deb", "--field", package, "Version"]).strip() == version
    depends = run(["dpkg-deb", "--field", package, "Depends"])
    assert {f"postgresql-{server.major}", "libuuid1"} <= set(re.split("[ ,]+", depends))

    run(["dpkg-deb", "--extract", package, root])
    check_tour(server)


def test_a_clone_installs_passes_installcheck_and_cleans_up(server, root, tmp_path):
    run(["git", "clone", ROOT.as_uri(), tmp_path])
    make(tmp_path, [])
    make(tmp_path, ["install", f"DESTDIR={root}"])
    check_tour(server)

    with running_cluster(server) as cluster:
        run(["make", "installcheck"], cwd=tmp_path, env=cluster.environment())
    assert run(["git", "status", "--short"], cwd=tmp_path) == ""

    make(tmp_path, ["clean"])
    assert run(["git", "status", "--short", "--ignored"], cwd=tmp_path) == ""
    make(tmp_path, ["uninstall", f"DESTDIR={root}"])
    assert list(root.rglob("idem*")) == []
