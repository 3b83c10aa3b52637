"""Uploads files: shows how they are read, asks what they leave open, and then stores them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from judgewatch.analysis.imports import Kind, list_imports, monitor_names, undo_import
from judgewatch.model.errors import JudgewatchError
from judgewatch.model.text import counted
from judgewatch_dashboard.parts.server import ask, calendar, client, recall
from judgewatch_dashboard.parts.text import md
from judgewatch_ingest.files.findings import Doubt
from judgewatch_ingest.files.importing import Listeners, import_files
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.preview import Preview, preview_files
from judgewatch_ingest.files.report import ImportReport, undone_sentence

_NEEDS = {
    "verdicts": "A row needs a monitor, and a decision or a score. Saved OTLP requests work too.",
    "labels": "A row needs a label and an item, span or trace id. Exports of Langfuse, Phoenix,"
    " Label Studio and Argilla work too.",
}
_MAIN_FIELDS = {
    "verdicts": ("monitor", "decision", "score", "time", "item_id", "category"),
    "labels": ("label", "item_id", "span_id", "trace_id", "reviewer", "time"),
}
_ONE_OF: dict[Doubt, str] = {
    "sheet": "Which sheet holds the rows?",
    "question": "Which question do the labels answer?",
    "date_order": "How are the dates written?",
    "decimal": "Which is the decimal mark?",
}
_CHOICES = {
    "dmy": "Day first",
    "mdy": "Month first",
    "ymd": "Year first",
    "point": "Point: 1,234.5",
    "comma": "Comma: 1.234,5",
}
_SIDES = {"block": "Bad: block", "allow": "Good: allow", "skip": "No vote"}
_LISTED_IMPORTS = 200


@dataclass
class _Upload:
    """One set of files. A question stays on the page once asked, so its answer can be changed."""

    key: str
    asked: dict[Doubt, list[str]] = field(default_factory=dict)
    headers: list[str] = field(default_factory=list)
    options: ReadOptions | None = None
    preview: Preview | None = None

    def answer(self, *name: str) -> Any:
        return st.session_state.get(self.widget(*name))

    def widget(self, *name: str) -> str:
        return "/".join((self.key, *name))


def upload_part(kind: Kind) -> None:
    state = st.session_state
    done = state.setdefault(f"_uploads_{kind}", 0)
    files = st.file_uploader(
        f"Upload {kind}: CSV, TSV, JSON, JSONL, Parquet or XLSX, gzipped or not",
        accept_multiple_files=True,
        key=f"_files_{kind}_{done}",
    )
    if not files:
        st.caption(f"{_NEEDS[kind]} Nothing is stored until you have seen how it is read.")
        if report := state.get(f"_stored_{kind}"):
            (st.warning if report.failed else st.success)(md(report.headline()))
            _explain(report)
        return
    key = "_upload/" + "/".join(file.file_id for file in files)
    if getattr(state.get(f"_upload_{kind}"), "key", None) != key:
        state[f"_upload_{kind}"] = _Upload(key)
    try:
        if report := _preview_and_store(kind, files, state[f"_upload_{kind}"]):
            state[f"_stored_{kind}"], state[f"_uploads_{kind}"] = report, done + 1
            st.rerun()
    except JudgewatchError as error:
        st.error(md(error))


def _preview_and_store(
    kind: Kind, files: Sequence[UploadedFile], upload: _Upload
) -> ImportReport | None:
    named = [(file.name, file) for file in files]
    options = _options(kind, upload)
    if upload.preview is None or options != upload.options:
        with st.spinner("Reading…"):
            upload.preview, upload.options = preview_files(client(), kind, named, options), options
    report = upload.preview.report
    _remember(upload, report)
    _ask(kind, upload)
    _ask_about_columns(kind, upload, is_open=any("columns" in f.doubts for f in report.files))
    if upload.preview.rows:
        st.dataframe(upload.preview.rows, hide_index=True, placeholder="")
        st.caption(f"{len(upload.preview.rows)} of {counted(report.read, 'row')}, as read.")
    # A verdict's unknown word may stay undecided, since the settings can decide it later.
    waiting = {doubt for file in report.files for doubt in file.doubts if doubt != "columns"}
    waiting -= {"word"} if kind == "verdicts" else set()
    waiting -= {doubt for doubt in _ONE_OF if upload.answer(doubt)}
    if waiting:
        st.info("Answer the questions above, and the rows can be stored.")
    else:
        _explain(report)
    label = f"Store {counted(report.read, kind.removesuffix('s'))}"
    if not st.button(
        label, type="primary", disabled=bool(waiting) or not report.read, key=upload.key
    ):
        return None
    bar = st.progress(0.0)

    def show(file: str, share: float, rows: int) -> None:
        bar.progress(min(share, 1.0), md(f"{file}: {counted(rows, 'row')}"))

    return import_files(client(), kind, named, options, Listeners(progress=show))


def _remember(upload: _Upload, report: ImportReport) -> None:
    for file in report.files:
        headers = [*file.columns.values(), *file.unread_columns, *file.doubts.get("columns", ())]
        upload.headers = list(dict.fromkeys([*upload.headers, *headers]))
        for doubt, choices in file.doubts.items():
            upload.asked[doubt] = list(dict.fromkeys([*upload.asked.get(doubt, ()), *choices]))


def _options(kind: Kind, upload: _Upload) -> ReadOptions:
    def words(side: str) -> tuple[str, ...]:
        return tuple(w for w in upload.asked.get("word", ()) if upload.answer("word", w) == side)

    columns = {name: upload.answer("column", name) for name in _MAIN_FIELDS[kind]}
    question = upload.answer("question")
    return ReadOptions(
        columns={name: column for name, column in columns.items() if column is not None},
        block=words("block"),
        allow=words("allow"),
        skip=words("skip"),
        date_order=upload.answer("date_order"),
        decimal=upload.answer("decimal"),
        sheet=upload.answer("sheet"),
        questions={question: ""} if question else {},
        monitor=upload.answer("monitor"),
        reviewer=upload.answer("reviewer") or None,
        picked=bool(upload.answer("picked")),
    )


def _ask(kind: Kind, upload: _Upload) -> None:
    for doubt, question in _ONE_OF.items():
        if choices := upload.asked.get(doubt):
            shown = {choice: md(_CHOICES.get(choice, choice)) for choice in choices}
            key = upload.widget(doubt)
            st.radio(question, choices, None, shown.__getitem__, key, horizontal=True)
    sides = [side for side in _SIDES if kind == "labels" or side != "skip"]
    with st.container(horizontal=True, gap="large"):
        for word in upload.asked.get("word", ()):
            key = upload.widget("word", word)
            question = f"What does “{md(word)}” mean?"
            st.radio(question, sides, None, _SIDES.__getitem__, key, horizontal=True)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Monitor, for rows that name none",
            ask(monitor_names),
            index=None,
            placeholder="All that judged the item" if kind == "labels" else "Choose or type one",
            accept_new_options=True,
            key=upload.widget("monitor"),
            width=300,
        )
        if kind == "labels":
            name = "Reviewer, for rows that name none"
            st.text_input(name, placeholder="anonymous", key=upload.widget("reviewer"), width=300)
            st.checkbox("Picked because they looked wrong", key=upload.widget("picked"))


def _ask_about_columns(kind: Kind, upload: _Upload, *, is_open: bool) -> None:
    if not upload.headers:
        return
    with st.expander("Choose the columns", expanded=is_open), st.container(horizontal=True):
        for name in _MAIN_FIELDS[kind]:
            st.selectbox(
                md(name),
                [*upload.headers, ""],
                index=None,
                format_func=lambda column: column or "(none)",
                placeholder="By its name",
                key=upload.widget("column", name),
                width=200,
            )


def _explain(report: ImportReport) -> None:
    for file in report.files:
        if file.error:
            st.error(md(file.error))
    notes = [
        f"{file.file}: {sentence}" if len(report.files) > 1 else sentence
        for file in report.files
        for sentence in file.sentences()
    ]
    st.markdown("\n".join(map(_bullet, [*report.notes, *notes])))
    if rejections := [asdict(one) for file in report.files for one in file.rejections]:
        st.warning(
            f"{counted(report.rejected, 'row')} cannot be stored. Upload the file again once it is"
            " repaired, and only the missing rows are added."
        )
        st.dataframe(rejections, hide_index=True, placeholder="")
        if len(rejections) < report.rejected:
            st.caption(f"{len(rejections):,} of {report.rejected:,}")


def _bullet(note: str) -> str:
    """A note's later lines are settings. Indented, they are code whatever they hold."""
    sentence, *settings_lines = note.splitlines()
    code = "".join(f"\n      {line}" for line in settings_lines)
    return f"- {md(sentence)}\n{code}" if code else f"- {md(sentence)}"


def imports_part() -> None:
    """Every import, and a way to undo one."""
    if sentence := st.session_state.pop("_undone", None):
        st.success(md(sentence))
    if not (found := recall(list_imports)):
        st.caption("Nothing has been imported.")
        return
    rows = [
        {"Import": one.id, "Started": calendar().say(one.started_at), "Kind": one.kind}
        | {"Files": one.file_names, "Status": one.status, "Stored": one.stored}
        | {"Duplicates": one.duplicates, "Rejected": one.rejected}
        for one in found[:_LISTED_IMPORTS]
    ]
    st.dataframe(rows, hide_index=True)
    if len(rows) < len(found):
        st.caption(f"{len(rows):,} of {len(found):,}. `judgewatch import list` shows them all.")
    standing = {one.id: one for one in found if one.status != "undone"}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox(
            "Undo an import",
            list(standing),
            index=None,
            format_func=lambda one: f"{one}: {standing[one].file_names}",
            placeholder="Choose one",
            width=420,
        )
        if chosen:
            held = counted(standing[chosen].stored, standing[chosen].kind.removesuffix("s"))
            if st.button(f"Undo import {chosen} and its {held}"):
                st.session_state["_undone"] = undone_sentence(ask(undo_import, chosen))
                st.rerun()
