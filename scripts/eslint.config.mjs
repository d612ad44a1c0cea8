const BROWSER = `addEventListener Blob clearInterval CSS document Highlight history location requestAnimationFrame
  setInterval URL URLSearchParams`;
const RULES = `eqeqeq no-const-assign no-dupe-keys no-eval no-fallthrough no-implied-eval no-redeclare no-self-assign
  no-undef no-unreachable no-unsafe-optional-chaining no-unused-vars no-var prefer-const`;
const each = (names, value) => Object.fromEntries(names.split(/\s+/).map((name) => [name, value]));
const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  {
    languageOptions: { sourceType: "module", globals: each(BROWSER, "readonly") },
    rules: {
      ...each(RULES, "error"),
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Text stays text." }))],
    },
  },
];
