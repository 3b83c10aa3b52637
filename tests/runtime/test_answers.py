"""A slow answer is renewed behind the back of whoever asks, but never past a real change."""

import threading

import pytest

from judgewatch.runtime.answers import Answers
from tests.support.commands import eventually


class Question:
    def __init__(self, grace):
        self.answers, self.basis, self.revision = Answers(4, grace, slow_seconds=-1), "settings", 0
        self.may_finish, self.fails = threading.Event(), False
        self.may_finish.set()

    def compute(self):
        assert self.may_finish.wait(60)
        return (self.basis, self.revision, 1 / (not self.fails))[:2]

    def ask(self):
        return self.answers.get(0, self.compute, lambda: (self.basis, self.revision), lambda _: 0)


def test_new_verdicts_renew_it_while_the_old_one_stands_in():
    question = Question(grace=3600)
    assert question.ask() == ("settings", 0)
    question.may_finish.clear()
    question.revision = 1
    assert question.ask() == question.ask() == ("settings", 0)
    question.may_finish.set()
    eventually(lambda: question.ask() == ("settings", 1))


@pytest.mark.parametrize(("grace", "basis"), [(3600, "edited"), (0, "settings")])
def test_a_new_basis_or_an_old_age_is_waited_for(grace, basis):
    question = Question(grace)
    question.ask()
    question.basis, question.revision = basis, 1
    assert question.ask() == (basis, 1)


def test_a_renewal_that_fails_is_heard_of():
    question = Question(grace=3600)
    question.ask()
    question.revision, question.fails = 1, True
    with pytest.raises(ZeroDivisionError):
        eventually(lambda: not question.ask())
