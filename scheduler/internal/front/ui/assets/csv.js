// Writes rows for a spreadsheet. As in `sparkyard sql --format csv`, NULL is an empty field and empty text is "".

import { saveFile } from "./save.js";

const NUMBER = /^[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|Infinity)$/i;
const FORMULA = /^(\s*[=+\-@]|[\t\r])./s;

function field(text) {
  if (text === null) return "";
  if (FORMULA.test(text) && !NUMBER.test(text)) text = `'${text}`;
  return /^$|[",;\t\r\n]|^\s|\s$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Writes the columns' names, if there are any, and then the rows. */
export const delimited = ({ columns, rows = [] }, separator) =>
  (columns ? [columns.map((column) => column.name), ...rows] : rows).map((row) => `${row.map(field).join(separator)}\r\n`).join("");

/** Saves the results that `produce` writes as one file. */
export const saveCSV = (name, produce) =>
  saveFile(name, "text/csv", "sparkyard sql --format csv", async (write) => {
    const encoder = new TextEncoder();
    await write(encoder.encode("\ufeff")); // Without it, Excel does not read the file as UTF-8.
    await produce((part) => write(encoder.encode(delimited(part, ","))));
  });
