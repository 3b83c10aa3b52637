"""Text that the settings exclude reaches no file in the data folder, by any way in."""

import pytest

from benchmarks.crashes import readable_bytes
from judgewatch.agreement.candidates import fit_to_store
from judgewatch.model.judging import Answer
from judgewatch.runtime.folder import Folder
from judgewatch.runtime.workspace import Workspace
from tests.adapters.sending import LABEL, NAME, deliver, request, span
from tests.files.helpers import load

SAID = {NAME: "pii", LABEL: "fail"}


@pytest.mark.parametrize(
    ("section", "is_on_disk"),
    [
        ("store = 'all'", True),
        ("store = 'none'", False),
        ("store = 'all'\nredact = ['\\d{4}-\\d{4}']", False),
    ],
)
def test_excluded_text_is_never_written(data, section, is_on_disk):
    (data / "judgewatch.toml").write_text(f"[content]\n{section}")
    with Workspace(Folder(data)) as ws:
        deliver(ws, request(span(SAID | {"judgewatch.content": "card 4111-0001"})))
        alike = SAID | {"judgewatch.input": "card 4111-0002"}  # Several take the fast path.
        deliver(ws, request(*(span(alike, number) for number in range(2, 9))))
        load(ws, "verdicts", "monitor,decision,content\npii,block,card 4111-0003")
        deliver(ws, request(span(SAID | {"gen_ai.evaluation.explanation": "Has 4111-0004"}, 9)))
        annotation = {
            "name": "pii",
            "label": "fail",
            "annotator_kind": "HUMAN",
            "explanation": "4111-0005",
        }
        deliver(
            ws,
            request(span({f"annotations.0.annotation.{k}": v for k, v in annotation.items()}, 10)),
        )
        assert len(ws.labels()) == 1
        answer = fit_to_store(ws, Answer(decision="block", explanation="4111-0006"))
        assert ("4111" in (answer.explanation or "")) == is_on_disk
        # While the store is open, its log holds the rows uncompressed.
        written = b"".join(readable_bytes(path) for path in data.rglob("*") if path.is_file())
    assert [f"4111-000{n}".encode() in written for n in range(1, 6)] == [is_on_disk] * 5
