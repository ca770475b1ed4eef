// Creates API keys and sign-in links, and shows them in a dialog.

import { callApi } from "./api.js";
import { onSubmit, readFormValues } from "./forms.js";

const dialog = document.getElementById("access");
const { link: linkInput, key: keyInput } = dialog.querySelector("form").elements;

async function showSignInDialog(keyId, newKey) {
  const created = await callApi("POST", `/v1/keys/${keyId}/link`);
  linkInput.value = created.link;
  keyInput.value = newKey ?? "";
  keyInput.parentElement.hidden = !newKey;
  dialog.querySelector("img").src = created.qr_code;
  dialog.showModal();
}

const form = document.getElementById("new-key");
onSubmit(form, async () => {
  const created = await callApi("POST", "/v1/keys", readFormValues(form));
  await showSignInDialog(created.id, created.key);
});
for (const linkForm of document.querySelectorAll("[data-link]")) {
  onSubmit(linkForm, () => showSignInDialog(linkForm.dataset.link));
}
dialog.addEventListener("close", () => location.reload());
