import re

from tests.product.test_docs import SURFACE
from tests.security.rig import TOKEN, TOKENS
from tests.spot_checks.reviewing import label, reviewed
from tests.support.traffic import opened, store, verdicts


def test_the_manual_s_notebook_reads_a_running_server(data, serve, monkeypatch):
    with opened(data) as ws:
        _, allowed = reviewed(ws, (3, 2, 1, 9), allow=100, monitor="toxicity")
        ws.add_labels([label(allowed[0].item_id, "allow")])
        store(ws, verdicts(5, monitor="other"))
    monkeypatch.setenv("JUDGEWATCH_URL", serve(data, env=TOKENS).url)
    monkeypatch.setenv("JUDGEWATCH_TOKEN", TOKEN)
    (code,) = re.findall(r"```python\n(.*?)```", SURFACE, re.DOTALL)
    exec(code, names := {})
    assert (len(names["verdicts"]), str(names["verdicts"]["time"].dt.tz)) == (104, "UTC")
    counts = names["both"].groupby(["decision", "label"]).size()
    assert counts.tolist() == [10, 1, 1, 3]
