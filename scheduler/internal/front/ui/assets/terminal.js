// Shows text that was written for a terminal: without colour codes, and with only the last state of a progress line.

/** Control sequences such as colours, commands such as links and titles, short escapes, and any of them cut off by the text's end. */
const ESCAPES = /\x1b(\[[0-?]*[ -/]*([@-~]|$)|\][^\x07\x1b\n]*(\x07|\x1b\\)?|[ -/]*[0-~]?)/g;
const CONTROLS = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]/g;

const plain = (text) => text.replace(ESCAPES, "").replace(CONTROLS, "");

/** A carriage return starts the line again, once something is written after it. */
const shown = (line) => plain(line).split("\r").findLast(Boolean) ?? "";

/** Keeps about the last `limit` characters of a log in an element. */
export class Terminal {
  /** Whether earlier text has been dropped. */
  cut = false;
  #element;
  #limit;
  #held = 0;
  /** The last line as it was written so far, and the node that shows it. It may still be overwritten. */
  #open = "";
  #openNode = new Text();

  constructor(element, limit) {
    this.#element = element;
    this.#limit = limit;
    element.replaceChildren();
  }

  write(text) {
    if (!text) return;
    const element = this.#element, lines = (this.#open + text).split("\n"), open = lines.pop();
    // A reader who has scrolled back stays there.
    const atEnd = element.scrollTop + element.clientHeight >= element.scrollHeight - 8;
    const whole = lines.map((line) => `${shown(line)}\n`).join("");
    this.#open = open.slice(-this.#limit);
    this.#openNode.data = shown(this.#open);
    if (whole) element.append(whole);
    element.append(this.#openNode);
    this.cut ||= open.length > this.#limit;
    for (this.#held += whole.length; this.#held > this.#limit; this.cut = true) this.#held -= element.removeChild(element.firstChild).length;
    if (atEnd) element.scrollTop = element.scrollHeight;
  }
}
