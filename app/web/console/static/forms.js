// Reads form values, and shows the progress and errors of form actions.

import { _, parseNumber } from "./i18n.js";

const MAX_LISTED_ERRORS = 3;

/** Creates a DOM element. String children become text, never markup. */
export function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Creates an alert that shows `error.message`. */
export function createErrorNote(error) {
  return createElement("p", { className: "note failure", role: "alert" }, error.message);
}

function findField(form, column) {
  // A path such as "conditions.1.at_least" ends with the field's name, or with a list's index.
  const names = column.split(".").reverse();
  const fields = [...form.querySelectorAll("[name]:not([type=hidden])")];
  const findByName = (name) => fields.find((field) => (field.dataset.key ?? field.name) === name);
  return names.map(findByName).find(Boolean);
}

function getLabel(field) {
  const isChoice = field.matches("[type=radio], [type=checkbox][data-list]");
  const legend = isChoice && field.closest("fieldset")?.querySelector("legend");
  const texts = [...(field.labels?.[0]?.childNodes ?? [])].map((node) => node.textContent.trim());
  return legend ? legend.textContent.trim() : (field.ariaLabel ?? texts.find(Boolean));
}

/** Returns `error`, with each invalid field named by its label in `form`. */
function labelFieldErrors(error, form) {
  const errors = error.fieldErrors?.slice(0, MAX_LISTED_ERRORS) ?? [];
  const fields = errors.map(({ column }) => column && findField(form, column));
  if (!fields.some(Boolean)) return error;
  const sentences = errors.map(({ column, cause }, index) => {
    const label = (fields[index] && getLabel(fields[index])) ?? column;
    return label ? `${label}: ${cause}.` : `${cause}.`;
  });
  return new Error([...new Set(sentences)].join(" "));
}

/** Returns the value of a `number_input`, or throws an error that names the field. */
export function readNumber(field) {
  const { min, max } = field.dataset;
  const isInteger = field.inputMode === "numeric";
  try {
    const value = parseNumber(field.value.trim(), { isInteger });
    if (isInteger && !Number.isInteger(value)) throw new Error(_("Enter a whole number."));
    if (value < min) throw new Error(_("Enter {min} or more.", { min: Number(min) }));
    if (value > max) throw new Error(_("Enter {max} or less.", { max: Number(max) }));
    return "percent" in field.dataset ? value / 100 : value;
  } catch (error) {
    const label = field.ariaLabel ?? field.labels[0].firstChild.textContent.trim();
    throw new Error(`${label}: ${error.message}`);
  }
}

/**
 * Returns the form as a request body. Empty and disabled fields are omitted, so the API's defaults
 * apply. The fields of each data-item="NAME" element form one object of the list NAME. Number
 * fields that share a name form one object, by their data-key.
 */
export function readFormValues(form) {
  const values = {};
  for (const item of form.querySelectorAll("[data-item]")) {
    (values[item.dataset.item] ??= []).push(readFormValues(item));
  }
  for (const field of form.querySelectorAll("[name]:enabled")) {
    if ((field.closest("[data-item]") ?? form) !== form) continue;
    const { name, type, checked, dataset } = field;
    if (type === "radio" && !checked) continue;
    const text = field.value.trim();
    if ("list" in dataset) {
      const items = type === "checkbox" ? (checked ? [field.value] : []) : text.split(/\s*;\s*/);
      if (items.some(Boolean)) values[name] = [...(values[name] ?? []), ...items.filter(Boolean)];
    } else if ("key" in dataset) {
      values[name] = { ...values[name], ...(text && { [dataset.key]: readNumber(field) }) };
    } else if (type === "checkbox") {
      values[name] = checked;
    } else if (text && "json" in dataset) {
      values[name] = JSON.parse(text);
    } else if (text) {
      values[name] = "number" in dataset ? readNumber(field) : text;
    }
  }
  return values;
}

/** Returns a function that reads the fields changed since this call. A cleared one is null. */
export function trackChanges(form) {
  const initial = readFormValues(form);
  return () => {
    const current = readFormValues(form);
    const changedNames = Object.keys({ ...initial, ...current }).filter(
      (name) => JSON.stringify(initial[name]) !== JSON.stringify(current[name]),
    );
    return Object.fromEntries(changedNames.map((name) => [name, current[name] ?? null]));
  };
}

/** Runs `action(feedback)` with the buttons disabled. Any error is shown in `feedback`. */
export async function runFormAction(form, action) {
  if (form.ariaBusy === "true") return;
  form.querySelector(":scope > .feedback")?.remove();
  const buttons = form.querySelectorAll("button");
  const focusedElement = document.activeElement;
  const feedback = form.appendChild(createElement("div", { className: "feedback stack" }));
  const setBusy = (isBusy) => {
    form.ariaBusy = isBusy;
    buttons.forEach((button) => (button.disabled = isBusy));
  };
  setBusy(true);
  try {
    await action(feedback);
  } catch (error) {
    feedback.replaceChildren(createErrorNote(labelFieldErrors(error, form)));
  } finally {
    setBusy(false);
    if (document.activeElement === document.body) focusedElement.focus();
  }
}

/** Handles the form's submit event with `action(feedback, submitButton)`. */
export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    runFormAction(form, (feedback) => action(feedback, event.submitter));
  });
}
