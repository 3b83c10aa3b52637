"""Pydantic Evals' online evaluation: evaluation results that also describe their evaluator."""

from judgewatch_ingest.adapters.adapter import EVERY_CARRIER, Adapter, any_mark
from judgewatch_ingest.adapters.evaluation import add_result, draft_result
from judgewatch_ingest.records.record import EVALUATION_NAME, Record
from judgewatch_ingest.records.values import dig, word

_SOURCE = "gen_ai.evaluation.evaluator.source"


def _read(record: Record) -> bool:
    source = record.json(_SOURCE)
    name = record.attrs.get(EVALUATION_NAME)
    is_unnamed_failure = "error.type" in record.attrs and name == dig(source, "name") == "LLMJudge"
    for monitor in _result_names(dig(source, "arguments")) if is_unnamed_failure else [name]:
        if verdict := draft_result(record, "pydantic-evals", monitor):
            verdict.judge_model = word(dig(source, "arguments", "model"))
            verdict.judge_version = word(record.attrs.get("gen_ai.evaluation.evaluator.version"))
            verdict.enforced = False  # Evaluators run after the call has returned.
            add_result(record, verdict)
    return True


def _result_names(arguments: object) -> list[object]:
    """A failure is logged under the class's name, but belongs to the results that it lost."""
    score, assertion = dig(arguments, "score"), dig(arguments, "assertion")
    outputs = {"score": score} if isinstance(score, dict) else {}
    if assertion is not False:
        outputs["pass"] = assertion
    return [
        dig(output, "evaluation_name") or (f"LLMJudge_{kind}" if len(outputs) > 1 else "LLMJudge")
        for kind, output in outputs.items()
    ] or ["LLMJudge"]


ADAPTER = Adapter(any_mark(_SOURCE), _read, EVERY_CARRIER)
