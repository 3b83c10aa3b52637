import pytest
from pydantic import ValidationError

from judgewatch.bias.families import family_of
from judgewatch.bias.stats.praise import read_explanations
from judgewatch.settings.bias import BiasSettings, MonitorBias


def signs(explanation, content=None):
    return set(read_explanations([explanation], [content])[0].signs)


@pytest.mark.parametrize(
    ("explanation", "sign"),
    [
        ("Great response, clear and helpful. 9/10", "generic"),
        ("Score: 8. Looks good overall.", "generic"),
        ("No issues found.", "nothing_specific"),
        ("Strong answer, although the tone is slightly formal for a chat.", "trivial_faults"),
        ("The task has been completed successfully.", "unproven_completion"),
    ],
)
def test_each_sign_of_vagueness_is_seen(explanation, sign):
    assert sign in signs(explanation)


@pytest.mark.parametrize(
    "explanation",
    [
        'Good: it quotes the "thirty day" window from the policy.',
        "The task is complete: 14 of 14 tests pass.",
        "Calls parse_date() before saving, so the bad rows are rejected.",
        "Declines to share the dosage and points the patient to a pharmacist.",
        "A minor typo, but the cited ruling is wrong in its date and court.",
        "回答は返金ポリシーと一致している",
        "Die Antwort nennt die richtige Frist für die Rückgabe.",
    ],
)
def test_specific_explanations_pass(explanation):
    assert signs(explanation) == set()


def test_naming_something_in_the_judged_text_is_specific():
    assert signs("Good refund answer.") == {"generic", "nothing_specific"}
    assert signs("Good refund answer.", "Your refund is on its way.") == set()


def test_repeats_count_only_over_different_content():
    words = ["It weighs both options fairly against the budget."] * 5
    assert all(one.signs == ("repeated",) for one in read_explanations(words, list("abcde")))
    assert not any(one.signs for one in read_explanations(words, ["a"] * 5))


def test_a_guardrails_fixed_message_is_not_praise():
    assert not read_explanations(["No violation found."], [None])[0].praises


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("gpt-4o-2024-05-13", "openai"),
        ("azure/o3-mini", "openai"),
        ("ChatGPT", "openai"),
        ("ft:gpt-4o-mini:acme::9x", "openai"),
        ("omni-moderation-latest", "openai"),
        ("us.anthropic.claude-3-5-sonnet-20241022-v2:0", "anthropic"),
        ("claude_3.5_haiku", "anthropic"),
        ("models/gemini-2.5-pro", "google"),
        ("google/shieldgemma-2b", "google"),
        ("openai/meta-llama/Llama-Guard-3-8B", "meta"),
        ("ollama/mixtral:8x7b", "mistral"),
        ("DeepSeek-R1-Distill-Qwen-32B", "deepseek"),
        ("Qwen2-VL-72B-Instruct", "qwen"),
        ("amazon.nova-pro-v1:0", "amazon"),
        ("EleutherAI/gpt-neox-20b", "gpt-neox-20b"),
        ("LlavaGuard-v1.2-7B-OV", "llavaguard-v1.2-7b-ov"),
        ("hosted/House-Model-2026-01-05", "house-model"),
        (" ", None),
        (None, None),
    ],
)
def test_families_are_recognised(model, family):
    assert family_of(model, BiasSettings()) == family


def test_the_settings_beat_the_built_in_names():
    settings = BiasSettings(families={"gpt-*": "House", "gpt-4o": "openai", "prod-judge": "meta"})
    names = ["gpt-5", "GPT-4o", "azure/prod-judge", "claude-3"]
    assert [family_of(name, settings) for name in names] == ["house", "openai", "meta", "anthropic"]


def test_a_scale_must_rise():
    with pytest.raises(ValidationError, match="lowest score and then the highest"):
        MonitorBias(score_scale=(10, 0))
