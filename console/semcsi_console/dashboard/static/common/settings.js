// The settings live in the URL's query, so that reload, Back and a copied link all keep them.

const query = () => new URLSearchParams(location.search);

// One step in the browser's history. Settings that are not named stay as they are.
export function remember(changes) {
  const next = new URLSearchParams({ ...Object.fromEntries(query()), ...changes });
  if (String(next) !== String(query())) history.pushState(null, "", `?${next}`);
}

// The one of `allowed` that the URL names, or else `usual`.
export const recall = (name, allowed, usual) => allowed.find(value => String(value) === query().get(name)) ?? usual;

// Sets every control that has a name from the URL. A slider itself keeps a number within its range.
export function restoreControls() {
  const inputs = [...document.querySelectorAll("input[name]")];
  for (const input of inputs) {
    const asked = query().get(input.name);
    if (input.type === "radio") {
      const values = inputs.filter(other => other.name === input.name).map(other => other.value);
      input.checked = values.includes(asked) ? input.value === asked : input.defaultChecked;
    } else {
      input.value = /^-?\d+$/.test(asked) ? asked : input.defaultValue;
    }
  }
}

// "change" comes once a slider is let go, so a drag is one step.
document.addEventListener("change", ({ target }) => target.name && remember({ [target.name]: target.value }));
