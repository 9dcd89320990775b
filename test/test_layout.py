"""Rules that the source tree keeps."""

import re

from harness.process import ROOT

SOURCES = sorted(ROOT.glob("src/*/*.[ch]"))

# Each folder may also include itself, common, and whatever these may.
MAY_INCLUDE = {
    "common": [],
    "urn": [],
    "graph": [],
    "idempotency": [],
    "catalog": ["graph", "urn"],
    "deploy": ["catalog"],
    "query": ["catalog"],
    "runs": ["query", "idempotency"],
}


def reachable(folder):
    return {folder, "common"}.union(*map(reachable, MAY_INCLUDE[folder]))


def test_includes_point_one_way():
    wrong_way = [
        f"{source.relative_to(ROOT)} includes {header}"
        for source in SOURCES
        for header in re.findall(r'#include "(\w+/\w+\.h)"', source.read_text())
        if (ROOT / "src" / header).exists()
        and header.split("/")[0] not in reachable(source.parent.name)
    ]
    assert wrong_way == []


def test_only_compat_h_knows_of_versions():
    assert [source.name for source in SOURCES if "PG_VERSION_NUM" in source.read_text()] == [
        "compat.h"
    ]
