// `data` comes from answer_form.py.
const READING_MS = 400; // A key that comes sooner after an item, or after another key, is a slip.
const LOST_MS = 15000; // With no reply by then, allow another try. The server stores a repeat once.
const TYPING = "input, textarea, select, [contenteditable], [role=listbox]";

const FORM = `
  <input name="category" list="answer-categories" autocomplete="off" maxlength="100"
    aria-label="Category, if bad" placeholder="Category, if bad">
  <datalist id="answer-categories"></datalist>
  <span tabindex="-1" class="rest"></span>
  <input name="note" autocomplete="off" aria-label="Note" placeholder="Note, then Tab">
  <span class="buttons"></span>`;

class AnswerForm {
  constructor() {
    this.form = Object.assign(document.createElement("form"), { className: "answer", innerHTML: FORM });
    this.category = this.form.elements.category;
    this.note = this.form.elements.note;
    this.form.onsubmit = (event) => event.preventDefault();
    this.category.oninput = (event) => this.complete(event);
  }

  show(data, send) {
    const before = this.data;
    Object.assign(this, { data, send });
    if (JSON.stringify(data) === JSON.stringify(before)) return;
    this.category.hidden = !data.categories;
    this.note.hidden = !data.note;
    this.category.list.replaceChildren(...(data.categories ?? []).map((name) => new Option(name)));
    this.form.querySelector(".buttons").replaceChildren(...data.buttons.map((one) => this.button(one)));
    if (data.subject !== before?.subject) this.form.reset();
    this.isSending = false;
    this.pause(READING_MS);
  }

  button(one) {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    const key = Object.assign(document.createElement("kbd"), { textContent: one.key, ariaHidden: true });
    button.append(one.label, key);
    button.ariaKeyShortcuts = one.key;
    button.disabled = one.about === null;
    button.onclick = () => this.answer(one);
    return button;
  }

  // Take no answer for a while.
  pause(milliseconds) {
    const mark = (isPaused) => {
      this.isPaused = this.form.ariaBusy = isPaused;
      for (const button of this.form.querySelectorAll("button")) button.ariaDisabled = isPaused;
    };
    mark(true);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => mark((this.isSending = false)), milliseconds);
  }

  answer({ action, about }) {
    if (this.isPaused || about === null) return;
    this.isSending = true;
    this.pause(LOST_MS);
    const typed = this.category.value.trim();
    const category = this.fitting(typed).find((name) => name.length === typed.length) ?? typed;
    this.send("answer", { action, about, category, note: this.note.value });
  }

  // The known categories that begin so, shortest first.
  fitting(start) {
    const fits = (name) => name.toLowerCase().startsWith(start.toLowerCase());
    return (this.data.categories ?? []).filter(fits).sort((a, b) => a.length - b.length);
  }

  // As in an address bar, the rest is filled in and selected. Deleting it makes a new category.
  complete(event) {
    const typed = this.category.value;
    const [name] = this.fitting(typed);
    if (name && event.inputType === "insertText" && this.category.selectionEnd === typed.length) {
      this.category.value = typed + name.slice(typed.length);
      this.category.setSelectionRange(typed.length, name.length);
    }
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.target === this.category || event.target === this.note) {
      if (event.key === "Enter" || event.key === "Escape") this.form.querySelector(".rest").focus();
      return;
    }
    if (event.key?.length !== 1 || event.target.closest(TYPING)) return;
    if (this.isSending || document.querySelector("[role=dialog]")) return;
    const button = this.data.buttons.find((one) => one.key === event.key.toUpperCase());
    if (button && (this.isPaused || event.repeat)) this.pause(READING_MS);
    else if (button) this.answer(button);
    // Someone is typing with no field chosen. The letter goes into the note, and so does the rest.
    else if (this.data.note && /\p{L}/u.test(event.key)) this.note.focus();
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const own = (parentElement.answerForm ??= new AnswerForm());
  if (!own.form.isConnected) parentElement.append(own.form);
  own.show(data, setTriggerValue);
  // One listener for the whole page, which serves whichever form is on it.
  window.pressAnswerKey ??= (event) =>
    document.querySelector("form.answer")?.parentElement.answerForm.press(event);
  document.addEventListener("keydown", window.pressAnswerKey);
}
