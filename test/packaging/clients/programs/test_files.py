import hashlib
import os

import pytest

from slateplane import LeaseLost, NotFound, SlateplaneError


@pytest.mark.parametrize("size", [0, 9 * 2**20])
def test_a_file_comes_back_whole(jobs, id, size):
    content = os.urandom(size)
    with jobs.hold(id, "build") as claim:
        stored = claim.upload("artifact", content, media_type="application/zip")
        assert claim.download("artifact") == {**stored, "bytes": content}
    assert stored["sha256"] == hashlib.sha256(content).hexdigest()
    assert jobs.download(id, "artifact")["media_type"] == "application/zip"


def test_text_is_stored_as_utf8(jobs, id):
    with jobs.hold(id, "build") as claim:
        claim.upload("artifact", "é")
    file = jobs.download(id, "artifact")
    assert (file["bytes"], file["media_type"]) == ("é".encode(), "text/plain;charset=utf-8")


def test_refusals_are_raised(jobs, id, tmp_path):
    with pytest.raises(NotFound):
        jobs.download(id, "artifact")
    with pytest.raises(LeaseLost):
        jobs.upload(id, "artifact", b"x")
    with pytest.raises(SlateplaneError, match="read_bytes"):
        jobs.upload(id, "artifact", tmp_path)
