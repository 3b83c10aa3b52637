"""Uploads files: shows how they are read, asks what they leave open, and then stores them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.uploaded_file_manager import UploadedFile

from judgewatch.admin.imports import Kind, list_imports, undo_import
from judgewatch.model.errors import JudgewatchError, UsageError
from judgewatch.model.label import ANONYMOUS
from judgewatch.model.text import counted
from judgewatch_dashboard.widgets.server import ask, calendar, client, recall, role
from judgewatch_dashboard.widgets.text import md
from judgewatch_dashboard.widgets.upload_controls import ONE_OF, Controls, in_page_words
from judgewatch_ingest.files.importing import Listeners, import_files
from judgewatch_ingest.files.options import ReadOptions
from judgewatch_ingest.files.preview import Preview, preview_files
from judgewatch_ingest.files.report import ImportReport, undone_sentence

_NEEDS = {
    "verdicts": "A row needs a monitor, and a decision or a score. People's labels may stand"
    " beside them. Saved OTLP requests work too.",
    "labels": "A row needs a label and an item, span or trace id. Exports of Langfuse, Phoenix,"
    " Label Studio and Argilla work too.",
}
_LISTED_IMPORTS = 200


@dataclass
class _Upload:
    controls: Controls
    seen: tuple[ReadOptions, list[str]] | None = None  # With the imports that stood at the time.
    preview: Preview | None = None


def upload_part(kind: Kind) -> None:
    if role() != "full":
        st.caption("Viewers cannot upload files.")
        return
    with st.container():  # However its content changes, what stands below keeps its place.
        _upload(kind)
        if sentence := st.session_state.pop("_undone", None):
            st.success(md(sentence))
    if kind == "labels" and any(one.kind == kind for one in recall(list_imports)):
        with st.expander("Undo an earlier upload"):
            imports_part(kind)


def _upload(kind: Kind) -> None:
    state = st.session_state
    done = state.setdefault(f"_uploads_{kind}", 0)
    files = st.file_uploader(
        f"Upload {kind}: CSV, TSV, JSON, JSONL, Parquet or XLSX, gzipped or not",
        accept_multiple_files=True,
        key=f"_files_{kind}_{done}",
    )
    if files:
        key = "_upload/" + "/".join(file.file_id for file in files)
        if f"_upload_{kind}" not in state or state[f"_upload_{kind}"].controls.key != key:
            state[f"_upload_{kind}"] = _Upload(Controls(kind, key))
        errors = st.container()  # Above the controls that mend them.
        try:
            if report := _preview_and_store(kind, files, state[f"_upload_{kind}"], errors):
                state[f"_stored_{kind}"], state[f"_uploads_{kind}"] = report, done + 1
                st.rerun()
        except JudgewatchError as error:
            errors.error(md(in_page_words(str(error))))
    else:
        st.caption(f"{_NEEDS[kind]} Nothing is stored until you have seen how it is read.")
        _last_upload(kind)


def _imports_in_force() -> list[str]:
    return [one.id for one in recall(list_imports) if one.status != "undone"]


def _last_upload(kind: Kind) -> None:
    report = st.session_state.get(f"_stored_{kind}")
    if not report or (report.import_id and report.import_id not in _imports_in_force()):
        return
    (st.warning if report.failed else st.success)(md(report.headline()))
    if report.import_id and st.button("Undo this upload", key=f"_undo_{report.import_id}"):
        _undo(report.import_id)
    _show_errors(report)
    _explain(report)


def _undo(import_id: str) -> None:
    st.session_state["_undone"] = undone_sentence(ask(undo_import, import_id))
    st.rerun()


def _preview_and_store(
    kind: Kind, files: Sequence[UploadedFile], upload: _Upload, errors: DeltaGenerator
) -> ImportReport | None:
    named, controls = [(file.name, file) for file in files], upload.controls
    try:
        seen = (options := controls.options(), _imports_in_force())
        if upload.preview is None or seen != upload.seen:
            with errors, st.spinner("Reading…"):
                upload.preview, upload.seen = preview_files(client(), kind, named, options), seen
    except UsageError as error:
        controls.draw(in_page_words(str(error)))  # One of them caused it.
        raise
    if not controls.names_reviewers and upload.preview.reviewers - {options.reviewer, ANONYMOUS}:
        controls.names_reviewers = True
        return _preview_and_store(kind, files, upload, errors)
    report = upload.preview.report
    controls.learn(report)
    with errors:
        failures = _show_errors(report)
    remedies = {one.remedy for file in report.files for one in file.rejections}
    controls.draw(in_page_words("\n".join([*failures, *remedies])))
    if upload.preview.rows:
        st.dataframe(upload.preview.rows, hide_index=True, placeholder="")
        st.caption(f"{len(upload.preview.rows)} of {counted(report.read, 'row')}, as read.")
    doubts = {doubt for file in report.files for doubt in file.doubts}
    # A verdict's unknown word may stay undecided, since the settings can decide it later.
    is_waiting = any(d in doubts and not controls.answer(d) for d in (*ONE_OF, "question")) or (
        "word" in doubts and kind == "labels"
    )
    if is_waiting:
        st.info("Answer the questions above, and the rows can be stored.")
    else:
        _explain(report)
    label = f"Store {counted(report.read, kind.removesuffix('s'))}"
    label += f" and {counted(report.labels, 'label')}" if report.labels else ""
    if not st.button(label, controls.key, type="primary", disabled=is_waiting or not report.read):
        return None
    bar = st.progress(0.0)

    def show(file: str, share: float, rows: int) -> None:
        bar.progress(min(share, 1.0), md(f"{file}: {counted(rows, 'row')}"))

    return import_files(client(), kind, named, options, Listeners(progress=show))


def _show_errors(report: ImportReport) -> list[str]:
    errors = [file.error for file in report.files if file.error]
    for error in errors:
        st.error(md(in_page_words(error)))
    return errors


def _explain(report: ImportReport) -> None:
    notes = [
        f"{file.file}: {sentence}" if len(report.files) > 1 else sentence
        for file in report.files
        for sentence in file.sentences()
    ]
    st.markdown("\n".join(map(_bullet, [*report.notes, *notes])))
    rejections = [
        asdict(one) | {"remedy": in_page_words(one.remedy)}
        for file in report.files
        for one in file.rejections
    ]
    if rejections:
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
    return f"- {md(in_page_words(sentence))}" + (f"\n{code}" if code else "")


def imports_part(kind: Kind | None = None) -> None:
    """Every import, or those of one kind, and a way to undo one."""
    if not (found := [one for one in recall(list_imports) if kind in (None, one.kind)]):
        st.caption("Nothing has been imported.")
        return
    rows = [
        {"Import": one.id, "Started": calendar().say(one.started_at), "Kind": one.kind}
        | {"Files": one.file_names, "Status": one.status, "Stored": one.stored}
        | {"Replaced": one.replaced, "Duplicates": one.duplicates, "Rejected": one.rejected}
        for one in found[:_LISTED_IMPORTS]
    ]
    st.dataframe(rows, hide_index=True)
    if len(rows) < len(found):
        st.caption(f"{len(rows):,} of {len(found):,}. `judgewatch import list` shows them all.")
    in_force = {one.id: one for one in found if one.status != "undone"}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox(
            "Undo an import",
            list(in_force),
            index=None,
            format_func=lambda one: f"{one}: {in_force[one].file_names}",
            placeholder="Choose one",
            width=420,
        )
        if chosen:
            held = counted(in_force[chosen].stored + in_force[chosen].replaced, "row")
            if st.button(f"Undo import {chosen} and its {held}"):
                _undo(chosen)
