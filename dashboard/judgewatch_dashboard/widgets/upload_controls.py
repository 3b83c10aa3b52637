"""The controls that settle how an upload is read: one for each flag of `judgewatch import`."""

import re
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import available_timezones

import streamlit as st

from judgewatch.admin.imports import Kind, monitor_names
from judgewatch_dashboard.widgets.person import has_name, person
from judgewatch_dashboard.widgets.server import ask
from judgewatch_dashboard.widgets.text import md
from judgewatch_ingest.files.columns import LABEL_FIELDS, UNSETTABLE, VERDICT_FIELDS
from judgewatch_ingest.files.findings import Doubt
from judgewatch_ingest.files.formats.text import CODE_PAGES
from judgewatch_ingest.files.options import FLAGS, ReadOptions, read_options
from judgewatch_ingest.files.report import ImportReport

CONTROLS = {
    "map": "Choose the columns",
    "monitor": "Monitor, for rows that name none",
    "reviewer": "Reviewer, for rows that name none",
    "human": "Columns with people's labels",
    "dimension": "Columns to keep as dimensions",
    "picked": "Picked because they looked wrong",
    "keep_earlier": "These are not an earlier import's verdicts",
    "set": "One value for every row",
    "block": "Means bad",
    "allow": "Means good",
    "skip": "Means no vote",
    "sheet": "Which sheet holds the rows?",
    "question": "Which questions do the labels answer?",
    "date_order": "How are the dates written?",
    "decimal": "Which is the decimal mark?",
    "timezone": "Time zone",
    "encoding": "Text encoding",
    "category_separator": "Mark between categories",
    "source": "Rows that count as people's",
    "max_unzipped": "Unzipped size limit, in MiB",
}
ONE_OF: tuple[Doubt, ...] = ("sheet", "date_order", "decimal")
_FIELDS = {"verdicts": VERDICT_FIELDS, "labels": LABEL_FIELDS}
_MAIN_FIELDS = {
    "verdicts": ("monitor", "decision", "score", "time", "item_id", "category", "error_type"),
    "labels": ("label", "item_id", "span_id", "trace_id", "reviewer", "time"),
}
_CHOICES = {
    "dmy": "Day first",
    "mdy": "Month first",
    "ymd": "Year first",
    "point": "Point: 1,234.5",
    "comma": "Comma: 1.234,5",
}
_USUAL = {"date_order": ["dmy", "mdy", "ymd"], "decimal": ["point", "comma"]}
_SIDES = {"block": "Bad: block", "allow": "Good: allow", "skip": "No vote"}
_WIDTH = 260

_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)"""
_VALUE = rf" (?!(?:names|reads|and|or)\b|--)(?:{_QUOTED}|[^\s,]*[^\s,.:])"
_FLAG = re.compile(rf"{_QUOTED}|(?<!\S)(?P<verb>[Pp]ass )?--(?P<name>[a-z-]+)(?:{_VALUE})?")


def in_page_words(message: str) -> str:
    """Name the page's control wherever a reader's message names a flag. Quoted text is left."""

    def control(found: re.Match[str]) -> str:
        if (name := (found["name"] or "").replace("-", "_")) not in CONTROLS:
            return found[0]
        verb = {"Pass ": "Use ", "pass ": "use "}.get(found["verb"], "")
        return f"{verb}“{CONTROLS[name]}”"

    return re.sub(r"(“[^”]+”)(?: or \1)+", r"\1", _FLAG.sub(control, message))


@dataclass
class Controls:
    """The controls for one upload. Each stays once shown, so that its answer can be changed."""

    kind: Kind
    key: str
    asked: dict[Doubt, list[str]] = field(default_factory=dict)
    headers: list[str] = field(default_factory=list)
    names_reviewers: bool = False

    def answer(self, *name: str) -> Any:
        return st.session_state.get(self._widget(*name))

    def _widget(self, *name: str) -> str:
        return "/".join((self.key, *name))

    def learn(self, report: ImportReport) -> None:
        for file in report.files:
            read = [*file.columns.values(), *file.human]
            headers = [*read, *file.unread_columns, *file.doubts.get("columns", ())]
            self.headers = list(dict.fromkeys([*self.headers, *headers]))
            for doubt, choices in file.doubts.items():
                self.asked[doubt] = list(dict.fromkeys([*self.asked.get(doubt, ()), *choices]))

    def options(self) -> ReadOptions:
        given = {flag: self.answer(flag) or None for flag in FLAGS[self.kind]}
        for side in _SIDES:
            words = [w for w in self.asked.get("word", ()) if self.answer("word", w) == side]
            given[side] = [*words, *(given[side] or ())]
        columns = ((name, self.answer("column", name)) for name in self._mappable())
        given["map"] = [f"{name}={column}" for name, column in columns if column is not None]
        values = ((name, self.answer("value", name)) for name in self.answer("set") or ())
        given["set"] = [f"{name}={value}" for name, value in values if (value or "").strip()]
        given["question"] = [
            f"{name}={self.answer('monitor of', name) or ''}"
            for name in self.answer("question") or ()
        ]
        if self.kind == "labels":
            given["reviewer"] = given["reviewer"] or self._usual_reviewer()
        return read_options(given)

    def _usual_reviewer(self) -> str:
        """The uploader, unless the file names someone: a sheet may do so in its first row only."""
        return "" if self.names_reviewers or not has_name() else person()

    def _mappable(self) -> list[str]:
        return [*_MAIN_FIELDS[self.kind], *(self.answer("more fields") or ())]

    def draw(self, said: str) -> None:
        """A folded group opens where `said`, the text of the errors, names one of its controls."""
        monitors = ask(monitor_names)
        self._questions(monitors)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            hint = "All that judged the item" if self.kind == "labels" else "Choose or type one"
            self._one("monitor", monitors, hint)
            if self.kind == "labels":
                key, usual = self._widget("reviewer"), self._usual_reviewer() or "Type a name"
                st.text_input(CONTROLS["reviewer"], key=key, placeholder=usual, width=_WIDTH)
                st.checkbox(CONTROLS["picked"], key=self._widget("picked"))
            else:
                self._several("human", self.headers, "None", is_open_ended=False)
                self._several("dimension", self.headers, "None", is_open_ended=False)
        if self.headers:
            with st.expander(CONTROLS["map"], expanded=self._is_wanted("columns", said, "map")):
                self._columns()
        shown = ("map", "monitor", "reviewer", "human", "dimension", *self.asked, *_SIDES)
        rare = [name for name in CONTROLS if name not in shown]
        with st.expander("More options", expanded=self._is_wanted("more", said, *rare)):
            self._more()

    def _is_wanted(self, group: str, said: str, *flags: str) -> bool:
        """It stays open once the error is gone, since its controls may still be in use."""
        if any(f"“{CONTROLS[flag]}”" in said for flag in flags):
            st.session_state[self._widget("open", group)] = True
        return bool(self.answer("open", group))

    def _questions(self, monitors: list[str]) -> None:
        for doubt in ONE_OF:
            if choices := self.asked.get(doubt):
                shown = {choice: md(_CHOICES.get(choice, choice)) for choice in choices}
                key = self._widget(doubt)
                st.radio(CONTROLS[doubt], choices, None, shown.__getitem__, key, horizontal=True)
        if "question" in self.asked:
            self._tool_questions(monitors)
        sides = [s for s in _SIDES if s != "skip" or self.kind == "labels" or self.answer("human")]
        with st.container(horizontal=True, gap="large"):
            for word in self.asked.get("word", ()):
                key, question = self._widget("word", word), f"What does “{md(word)}” mean?"
                st.radio(question, sides, None, _SIDES.__getitem__, key, horizontal=True)

    def _tool_questions(self, monitors: list[str]) -> None:
        with st.container(horizontal=True):
            self._several("question", self.asked.get("question", []), "Choose or type one")
            for name in self.answer("question") or ():
                st.selectbox(
                    f"Monitor of “{md(name)}”",
                    monitors,
                    index=None,
                    accept_new_options=True,
                    key=self._widget("monitor of", name),
                    width=_WIDTH,
                )

    def _columns(self) -> None:
        with st.container(horizontal=True):
            for name in self._mappable():
                st.selectbox(
                    md(name),
                    [*self.headers, ""],
                    index=None,
                    format_func=lambda column: column or "(none)",
                    placeholder="By its name",
                    key=self._widget("column", name),
                    width=200,
                )
            others = [name for name in _FIELDS[self.kind] if name not in _MAIN_FIELDS[self.kind]]
            st.multiselect("More fields", others, key=self._widget("more fields"), width=_WIDTH)

    def _more(self) -> None:
        if self.kind == "verdicts":
            with st.container(horizontal=True):
                fields = [name for name in VERDICT_FIELDS if name not in UNSETTABLE]
                self._several("set", fields, "Choose a field", is_open_ended=False)
                for name in self.answer("set") or ():
                    key = self._widget("value", name)
                    st.text_input(f"Value of {md(name)}", key=key, width=_WIDTH)
        elif "question" not in self.asked:
            self._tool_questions(ask(monitor_names))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            for side in _SIDES:
                self._several(side, [], "A word, or a test such as <3")
            for doubt in ONE_OF:
                if doubt not in self.asked:
                    self._one(doubt, _USUAL.get(doubt, []), "As the file shows")
            self._one("timezone", sorted(available_timezones()), "Of times with no offset")
            self._one("encoding", ["utf-8", "utf-16", *CODE_PAGES], "Detected")
            if self.kind == "verdicts":
                self._one("category_separator", [",", ";", "|"], "None")
            else:
                self._several("source", [], "As the tool marks them")
            key = self._widget("max_unzipped")
            st.number_input(CONTROLS["max_unzipped"], 1, 10**6, None, key=key, width=_WIDTH)
        if self.kind == "verdicts":
            st.checkbox(CONTROLS["keep_earlier"], key=self._widget("keep_earlier"))

    def _one(self, flag: str, choices: list[str], hint: str) -> None:
        st.selectbox(
            CONTROLS[flag],
            choices,
            index=None,
            format_func=lambda choice: _CHOICES.get(choice, choice) if flag in _USUAL else choice,
            placeholder=hint,
            accept_new_options=flag not in _USUAL,
            key=self._widget(flag),
            width=_WIDTH,
        )

    def _several(
        self, flag: str, choices: list[str], hint: str, *, is_open_ended: bool = True
    ) -> None:
        st.multiselect(
            CONTROLS[flag],
            choices,
            placeholder=hint,
            accept_new_options=is_open_ended,
            key=self._widget(flag),
            width=_WIDTH,
        )
