// Calls to the service. The key stays in this tab, and goes only into the Authorization header.

const KEY = "precontext-key";

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const useKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`, {});
export const post = (path, body = {}) => call(path, { method: "POST", body: JSON.stringify(body) });

async function call(path, options) {
  const key = sessionStorage.getItem(KEY);
  const headers = { Authorization: `Bearer ${key}` };
  // Relative, so that the page also works under a proxy's prefix.
  const response = await fetch(`v1/${path}`, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new Error("The service doesn't answer. Is `precontext serve` still running?");
  });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => null);
  const error = new Error(body?.error?.message ?? `The service answered ${response.status}.`);
  if (response.status === 401 && key !== null && key === sessionStorage.getItem(KEY)) {
    forgetKey();
    dispatchEvent(new CustomEvent("refused", { detail: error }));
  }
  throw error;
}
