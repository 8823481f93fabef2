// For all JavaScript in the repository: `cargo xtask lint` runs it from the root.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["crates/*/assets/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**", "packaging/**"], languageOptions: { globals: globals.nodeBuiltin } },
];
