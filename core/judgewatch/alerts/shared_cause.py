"""One cause behind many monitors is one alert. It keeps the id of the incident that came first."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from judgewatch.model.incident import Incident

_TOGETHER = timedelta(hours=3)


def shared_causes(
    due: Sequence[Incident], before: Mapping[str, tuple[str, ...]], firing: Collection[str]
) -> dict[str, list[Incident]]:
    """By alert id, the incidents that it stands for. `before` is the last answer, as ids.

    An alert lasts until its last incident ends, so that monitors recovering one by one page nobody.
    """
    by_id = {one.id: one for one in due}
    groups = {key: [by_id[id] for id in ids if id in by_id] for key, ids in before.items()}
    taken = {one.id for members in groups.values() for one in members}
    alike = defaultdict(list)
    for key, members in groups.items():
        if members:
            alike[members[0].kind, members[0].cause.subject].append(key)
    for one in sorted(due, key=lambda x: (x.id not in firing, x.detected_at, x.id)):
        if one.id in taken or one.cause.subject is None:
            continue
        keys = alike[one.kind, one.cause.subject]
        near = (key for key in keys if _belongs(one, groups[key]))
        if one.id not in firing and (joined := next(near, None)):
            groups[joined].append(one)
        else:
            groups.setdefault(one.id, []).append(one)
            keys.append(one.id)
    return {key: own for key, own in groups.items() if own and [x.id for x in own] != [key]}


def _belongs(one: Incident, members: Sequence[Incident]) -> bool:
    is_near = any(abs(one.started_at - other.started_at) <= _TOGETHER for other in members)
    return is_near and all(other.monitor != one.monitor for other in members)
