// The box that checks a reveal against its commit.
"use strict";

(() => {
  const [box, file, text, commit, result] = ["box", "file", "text", "commit", "result"].map((id) => document.getElementById(id));
  const strong = (words) => gym.element("strong", {}, words);
  const code = (words) => gym.element("code", {}, words);

  async function given() {
    if (!file.files.length) return new TextEncoder().encode(text.value);
    reveals.limit(file.files[0].size);
    return reveals.unpacked(new Uint8Array(await file.files[0].arrayBuffer()));
  }

  function receipt([, id, , entry]) {
    return [gym.element("a", { href: `${gym.root}rounds/${id}.html` }, id), `, logged in entry ${entry}`];
  }

  async function check() {
    const bytes = await given();
    if (!bytes.length) throw new Error("Choose a reveal, or paste one.");
    const typed = commit.value.match(/\b[0-9a-f]{64}\b/i)?.[0].toLowerCase();
    if (commit.value.trim() && !typed) throw new Error("That commit holds no SHA-256, which is 64 hexadecimal digits.");
    const words = new TextDecoder().decode(bytes), hash = await reveals.sha256(bytes), commits = await gym.load("static/commits.js");
    const said = (name) => words.match(new RegExp(`^# ${name}: (\\S+)`, "m"))?.[1] ?? "";
    // A reveal names the commit that it is for, so a copy of its hash in a rival's commit is never the one found.
    const named = commits.find(([round, id]) => said("round").startsWith(round) && id.endsWith(`/${said("proposer")}.${said("seq")}`));
    const sealed = typed ?? named?.[2];
    if (!sealed) return reveals.tell(result, false, strong("No commit found. "), "This does not name a commit of this ledger. It hashes to ", code(hash), ".");
    const which = named?.[2] === sealed ? receipt(named) : ["the commit that you gave, which this ledger does not hold for this reveal"];
    if (hash === sealed) return reveals.tell(result, true, strong("It matches. "), "These are the very bytes sealed by ", ...which, ".");
    const tidied = new TextEncoder().encode(`${words.replace(/\r\n?/g, "\n").trim()}\n`);
    if (await reveals.sha256(tidied) === sealed) {
      const why = "Copying or saving changed its line ends, its byte-order mark or the space around it. With those restored, it is what was sealed by ";
      return reveals.tell(result, true, strong("Its text matches. "), why, ...which, ".");
    }
    reveals.tell(result, false, strong("It does not match. "), "It hashes to ", code(hash), ", and not to ", code(sealed), ", the seal of ", ...which, ".");
  }

  const run = () => check().catch((error) => reveals.tell(result, false, error.message));
  const forget = () => Object.assign(result, { className: "", textContent: "" });
  document.getElementById("check").onclick = run;
  file.onchange = () => { text.value = ""; run(); };
  text.oninput = () => { file.value = ""; forget(); };
  commit.oninput = forget;
  commit.onkeydown = (event) => { if (event.key === "Enter") run(); };
  box.disabled = false;
})();
