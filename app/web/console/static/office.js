// A form with data-send="METHOD URL" calls the API, waits for any job, and then navigates to
// data-then or reloads. {name} is a form field in the URL, and a result field in data-then.
// With data-background it does not wait, and with data-changes-only it sends a merge patch.
// It sends JSON, unless its enctype is multipart/form-data.

import { callApi } from "./api.js";
import "./form_controls.js";
import { readFormValues, runFormAction, trackChanges } from "./forms.js";
import { waitForJobResult } from "./jobs.js";
import { pollFragment } from "./parts.js";

const changeReaders = new Map(
  [...document.querySelectorAll("[data-changes-only]")].map((form) => [form, trackChanges(form)]),
);

/** Replaces each {name} in `template`, and deletes that key from `values`. */
function expandTemplate(template, values) {
  return template.replace(/\{(\w+)\}/g, (_, name) => {
    const value = values[name];
    delete values[name];
    return encodeURIComponent(value ?? "");
  });
}

async function submitForm(form, feedback) {
  const [method, template] = form.dataset.send.split(" ");
  const values = changeReaders.get(form)?.() ?? readFormValues(form);
  const url = expandTemplate(template, values);
  const body = form.enctype === "multipart/form-data" ? new FormData(form) : values;
  let result = await callApi(method, url, form.querySelector("[name]") ? body : undefined);
  const isUnfinishedJob = result.kind && ["queued", "running"].includes(result.status);
  if (isUnfinishedJob && !("background" in form.dataset)) {
    result = await waitForJobResult(result, feedback);
  }
  if (form.dataset.then) location.assign(expandTemplate(form.dataset.then, result));
  else location.reload();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.send) return;
  event.preventDefault();
  if (!form.dataset.confirm || confirm(form.dataset.confirm)) {
    runFormAction(form, (feedback) => submitForm(form, feedback));
  }
});
document.querySelectorAll("[data-part]").forEach(pollFragment);
