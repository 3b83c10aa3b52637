"""How often is an incident given its true cause?

    python -m benchmarks.causes --seed 7000 --each 10

Simulated verdicts go into a real store, the product's own detector finds the incidents, and each
is explained twice: on what was known when it was detected, and 36 hours after the fault began.
Only the last days are stored verdict by verdict; the earlier ones go straight into the counts.
"""

import argparse
from collections import Counter, defaultdict
from datetime import timedelta

from benchmarks.cause_scenarios import (
    HOURS_AFTER,
    START,
    STORIES,
    rollups_of,
    simulate,
    verdicts_of,
)
from judgewatch.causes.deploys import record_deploy
from judgewatch.incidents.lifecycle import incidents
from judgewatch.model.scope import Scope
from judgewatch.runtime.workspace import Workspace

LOOKS = ("detected", "later")
GRADES = ("right", "unexplained", "wrong")


def moment(hours):
    return START.to_pydatetime() + timedelta(hours=hours)


def causes_given(scenario):
    """The cause at each look, or None if the detector saw no drop."""
    onset, end = moment(scenario.onset), moment(scenario.onset + HOURS_AFTER)
    with Workspace() as ws:
        is_recent = scenario.counts.hour >= (scenario.onset // 24 - 2) * 24
        with ws.database.session() as session:
            ws.verdicts.keeper.add(session, rollups_of(scenario.counts[~is_recent]))
        ws.add_verdicts(verdicts_of(scenario.counts[is_recent]))
        for version, hour in scenario.deploys:
            record_deploy(ws, version, moment(hour))
        found = incidents(ws, Scope(until=end))
        drops = [one for one in found if one.kind == "drop" and one.detected_at > onset]
        if not drops:
            return None
        first = min(drops, key=lambda one: one.detected_at)
        then = incidents(ws, Scope(until=first.detected_at))
        # An incident that was listed only in hindsight gave nobody a cause at the time.
        early = [one.cause.kind for one in then if one.kind == "drop" and one.detected_at > onset]
        return early[0] if early else "unexplained", first.cause.kind


def grade(kind, truth):
    return "right" if kind == truth else "unexplained" if kind == "unexplained" else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7000)
    parser.add_argument("--each", type=int, default=10, help="scenarios of each story")
    parser.add_argument("--misses", action="store_true", help="list each cause that is not right")
    arguments = parser.parse_args()

    tally = defaultdict(Counter)
    for name in STORIES:
        for seed in range(arguments.seed, arguments.seed + arguments.each):
            scenario = simulate(name, seed)
            given = causes_given(scenario)
            marks = ["incidents" if given else "not detected"]
            if given:
                for look, kind in zip(LOOKS, given, strict=True):
                    marks.append((look, grade(kind, scenario.truth)))
                    if kind == "traffic_mix" != scenario.truth:
                        marks.append((look, "excused"))
                    if arguments.misses and kind != scenario.truth:
                        print(f"  {name}, seed {seed}, {look}: {kind}", flush=True)
            tally[name].update(marks)
    report(tally)


def report(tally):
    total = sum(tally.values(), Counter())
    print(f"{'':38}{'':>10}{'not':>10}{'when detected':>22}{'36 hours in':>22}")
    print(f"{'story':38}{'incidents':>10}{'detected':>10}" + f"{'right/unexpl./wrong':>22}" * 2)
    for name, counts in {**tally, "all": total}.items():
        looks = ("/".join(str(counts[look, one]) for one in GRADES) for look in LOOKS)
        row = f"{name:38}{counts['incidents']:>10}{counts['not detected']:>10}"
        print(row + "".join(f"{look:>22}" for look in looks))
    for look in LOOKS:
        shares = (f"{total[look, one] / total['incidents']:.1%} {one}" for one in GRADES)
        print(f"{look}: {', '.join(shares)}; faults called traffic_mix: {total[look, 'excused']}")
    missed = [
        f"{one} when {look}"
        for look in LOOKS
        for one, is_met in (
            ("90% right", total[look, "right"] >= 0.9 * total["incidents"]),
            ("at most 5% wrong", total[look, "wrong"] <= 0.05 * total["incidents"]),
        )
        if not is_met
    ]
    print(f"Targets missed: {', '.join(missed) or 'none'}")


if __name__ == "__main__":
    main()
