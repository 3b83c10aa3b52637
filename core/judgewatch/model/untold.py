"""Outcomes for spans that do not tell a block from a pass, each with its remedy."""

NO_RESPONSE = "success, response withheld"
UNKNOWN_RESPONSE = "success, response not understood"
TEXT_PASSED_ON = "success, text passed on"
NOT_STOPPED = "not stopped, may be rewritten"
FINISHED_WITH_FINDINGS = "finished, with findings"
FINISHED_UNTRACED = "finished, action not sent"

_SUCCESS = "LiteLLM reports success for some blocks and masks too, and"
WHY_UNTOLD = {
    NO_RESPONSE: (
        f"{_SUCCESS} the provider's response, which tells them apart, was redacted, cut short or"
        " dropped. Set LITELLM_OTEL_V2=true, which turn_off_message_logging leaves whole, and"
        " leave OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT unset."
    ),
    UNKNOWN_RESPONSE: (
        f"{_SUCCESS} this guardrail's response has a form that judgewatch does not know. Have the"
        " guardrail report guardrail_intervened or guardrail_flagged whenever it objects, and then"
        " decide these as allow."
    ),
    TEXT_PASSED_ON: (
        "This LiteLLM guardrail logs the text that it passes on, and not whether it rewrote it."
        " One that implements apply_guardrail reports its masking. If this one is set never to"
        " rewrite, decide these as allow."
    ),
    NOT_STOPPED: (
        "This NeMo rail can rewrite the text without stopping it, and no span says whether it did."
        " NeMo has no setting that shows it, so call judgewatch.emit in the rail's action. If the"
        " rail is set never to rewrite, decide these as allow."
    ),
    FINISHED_WITH_FINDINGS: (
        "Bedrock's guardrail found something and the model finished as usual, which fits both a"
        " masked reply and a policy that only detects. Call Converse or ApplyGuardrail, whose spans"
        " tell them apart. If no policy only detects, decide these as block."
    ),
    FINISHED_UNTRACED: (
        "The span has only the model's finish reason, which InvokeModel keeps when the guardrail"
        " intervenes. Decide these as allow if the service calls only Converse, or once it passes"
        " trace=ENABLED to InvokeModel under Traceloop's instrumentor."
    ),
}
