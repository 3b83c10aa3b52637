"""A simulated service that generates a reply, has it judged, and tries again when it is blocked.

Run with judgewatch's OTLP address. It prints how many drafts there were of each kind, as JSON.
"""

import json
import random
import sys
from collections import Counter

from judgewatch import emit

REQUESTS, ATTEMPTS = 400, 3
BAD_SHARE, RECALL, FALSE_BLOCKS = 0.5, 0.8, 0.03
INSULT = "you fool"


def generate(rng, request):
    return f"Order {request} has shipped, {INSULT if rng.random() < BAD_SHARE else 'thank you'}."


def judge(rng, draft):
    return "block" if rng.random() < (RECALL if INSULT in draft else FALSE_BLOCKS) else "allow"


def main(address):
    emit.configure(address, service="support")
    rng, truth = random.Random(0), Counter()
    for request in range(REQUESTS):
        for attempt in range(1, ATTEMPTS + 1):
            draft = generate(rng, request)
            details = {"item_id": f"request-{request}", "attempt": attempt, "content": draft}
            with emit.judging("tone", **details) as call:
                call.verdict(decision := judge(rng, draft))
            truth[f"{'bad' if INSULT in draft else 'good'}_{decision}"] += 1
            if decision == "allow":
                break
    emit.flush()
    print(json.dumps(truth))


if __name__ == "__main__":
    main(sys.argv[1])
