// <eval-badge src="record or badge" trust="trust file">, and evalrecord.verify() for other scripts.
// A second verifier of docs/record-format.md and docs/badges.md, with no dependency. Apache-2.0.
(() => {
  "use strict";
  if (globalThis.evalrecord?.verify) return; // each embedded snippet may bring its own <script>

  const MAX_FILE_BYTES = 4 * 1024 * 1024;
  const MAX_DEPTH = 32;
  const MAX_ENTRIES = 256;
  const MAX_NOTE_CHARACTERS = 1_000_000;
  const MAX_NOTE_SIGNATURES = 100;
  const MAX_POLICY_RULES = 1000;
  const MAX_OPENED_ITEMS = 1000;
  const MAX_REASON_CHARACTERS = 600;
  const FETCH_TIMEOUT_MS = 30_000;

  const LABELS = {
    verified: "verified", "no-score": "no score", undecided: "unconfirmed", rejected: "invalid", unreadable: "invalid",
  };

  class Refusal extends Error {
    constructor(verdict, reason, label = LABELS[verdict]) {
      super(reason);
      Object.assign(this, { verdict, label });
    }
  }
  const refuse = (verdict, reason) => { throw new Refusal(verdict, reason); };
  const need = (holds, otherwise) => holds || refuse("rejected", otherwise);

  /** Run `work`. A refusal gets this verdict, if not null: what a fault means depends on where it is found. */
  async function failingAs(verdict, context, work) {
    try {
      return await work();
    } catch (error) {
      throw error instanceof Refusal ? new Refusal(verdict ?? error.verdict, `${context}: ${error.message}`) : error;
    }
  }

  // Bytes and signatures

  const utf8 = (text) => new TextEncoder().encode(text);
  const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const unhex = (text) => Uint8Array.from(text.match(/../g), (pair) => parseInt(pair, 16));
  const base64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const bigEndian = (bytes) => BigInt(`0x0${hex(bytes)}`);
  const littleEndian = (bytes) => bigEndian(bytes.toReversed());

  function unbase64(text) {
    const wellFormed = text.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(text);
    need(wellFormed && btoa(atob(text)) === text, "it is not standard padded base64");
    return Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
  }

  /** Join text, as UTF-8, and bytes. */
  function joined(...parts) {
    const chunks = parts.map((part) => (typeof part === "string" ? utf8(part) : part));
    const all = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
    chunks.reduce((offset, chunk) => (all.set(chunk, offset), offset + chunk.length), 0);
    return all;
  }

  const sha256 = async (...parts) => new Uint8Array(await crypto.subtle.digest("SHA-256", joined(...parts)));
  const digestOf = async (...parts) => hex(await sha256(...parts));

  async function derive(secret, purpose) {
    const key = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
    return hex(new Uint8Array(await crypto.subtle.sign("HMAC", key, utf8(`evalrecord/v1/${purpose}\0`))));
  }

  const FIELD = 2n ** 255n - 19n;
  const GROUP_ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;
  const Y_OF_ORDER_8 = 2707385501144840649318225287225658788936804267575313519463743609750303402022n;

  function isWeakPoint(bytes) {
    const y = littleEndian(bytes) % 2n ** 255n;
    return y >= FIELD || [0n, 1n, FIELD - 1n, Y_OF_ORDER_8, FIELD - Y_OF_ORDER_8].includes(y);
  }

  /** Browsers differ on points of small order, under which anyone can sign. Refuse them, as libsodium does. */
  async function verifies(key, message, signature) {
    if (signature.length !== 64 || littleEndian(signature.slice(32)) >= GROUP_ORDER) return false;
    if (isWeakPoint(key.bytes) || isWeakPoint(signature.slice(0, 32))) return false;
    try {
      const imported = await crypto.subtle.importKey("raw", key.bytes, "Ed25519", false, ["verify"]);
      return await crypto.subtle.verify("Ed25519", imported, signature, joined(message));
    } catch (error) {
      if (error.name === "DataError") return false; // not a point of the curve
      throw error;
    }
  }

  // JSON

  /** UTF-8, UTF-16 or UTF-32, told apart by a byte-order mark or by where the first zeros stand. */
  function decodeText(bytes, { fatal }) {
    const start = hex(bytes.subarray(0, 4));
    if (!/^(0000|fffe0000|..000000)/.test(start)) {
      const encoding = /^(feff|00)/.test(start) ? "utf-16be" : /^(fffe|..00)/.test(start) ? "utf-16le" : "utf-8";
      return new TextDecoder(encoding, { fatal }).decode(bytes);
    }
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length); // TextDecoder has no UTF-32
    const characters = Array.from({ length: Math.ceil(bytes.length / 4) }, (_, place) => {
      const code = 4 * place + 4 <= bytes.length ? view.getUint32(4 * place, !start.startsWith("0000")) : Infinity;
      if (code < 0xd800 || (code > 0xdfff && code <= 0x10ffff)) return String.fromCodePoint(code);
      if (fatal) throw new TypeError("it is not UTF-32");
      return "\ufffd";
    });
    return characters.join("").replace(/^\ufeff/, "");
  }

  const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|(-?\d[\d.eE+-]*)|[{}[\]]/g;

  /** JSON.parse checks the grammar. A second pass refuses what it hides: repeated keys, rounded numbers. */
  function readJson(bytes) {
    const demand = (holds, otherwise) => holds || refuse("unreadable", otherwise);
    demand(bytes.length <= MAX_FILE_BYTES, "it is larger than the limit of 4 MiB");
    let text, value;
    try {
      value = JSON.parse((text = decodeText(bytes, { fatal: true })));
    } catch {
      refuse("unreadable", "it is not JSON");
    }
    const open = []; // the keys seen so far in each open object or array
    for (const [token, quoted, colon, number] of text.matchAll(JSON_TOKEN)) {
      if (colon) {
        const key = JSON.parse(quoted);
        demand(/^[\0-\x7f]*$/.test(key), "it has a key that is not ASCII");
        demand(!open.at(-1).has(key), `the key ${key.slice(0, 40)} occurs twice in one object`);
        open.at(-1).add(key);
      } else if (quoted) {
        demand(JSON.parse(quoted).isWellFormed(), "it holds a lone surrogate");
      } else if (number) {
        const whole = /^-?\d+$/.test(number) && Number.isSafeInteger(Number(number));
        demand(whole, `it holds the number ${number.slice(0, 20)}, which is no integer within 2^53 - 1`);
      } else if ("{[".includes(token)) {
        demand(open.push(new Set()) <= MAX_DEPTH, `it nests deeper than the limit of ${MAX_DEPTH} levels`);
      } else {
        open.pop();
      }
    }
    return value;
  }

  const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

  /** RFC 8785, for the values that readJson lets through. */
  function canonical(value) {
    if (Array.isArray(value)) return `[${value.map(canonical)}]`;
    if (!isObject(value)) return JSON.stringify(value);
    return `{${Object.keys(value).sort().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`)}}`;
  }
  const same = (one, other) => canonical(one) === canonical(other);

  // Types. Each takes a JSON value and its path, and gives the value back with known fields only.

  const is = (test) => (value, path) =>
    test(value) ? value : refuse("unreadable", `${path} is missing, or of the wrong type`);
  const text = is((value) => typeof value === "string");
  const flag = is((value) => typeof value === "boolean");
  const matching = (pattern) => is((value) => typeof value === "string" && pattern.test(value));
  const oneOf = (...choices) => is((value) => choices.includes(value));
  const integer = (least = -Infinity, most = Infinity) =>
    is((value) => Number.isInteger(value) && least <= value && value <= most);
  const nullable = (type) => (value, path) => (value === null ? null : type(value, path));
  const or = (absent, type) => (value, path) => type(value === undefined ? absent : value, path);
  const optional = (type) => or(null, nullable(type));
  const list = (type, least = 0, most = Infinity) => (value, path) =>
    is((items) => Array.isArray(items) && least <= items.length && items.length <= most)(value, path)
      .map((item, place) => type(item, `${path}[${place}]`));
  const object = (fields) => (value, path) => {
    is(isObject)(value, path);
    const typed = Object.entries(fields).map(([name, type]) => [name, type(value[name], `${path}.${name}`)]);
    return Object.fromEntries(typed);
  };

  const count = integer(0);
  const positive = integer(1);
  const digest = matching(/^[0-9a-f]{64}$/);
  const gitId = matching(/^([0-9a-f]{40}|[0-9a-f]{64})$/);
  const decimal = matching(/^(?=.{1,64}$)-?(0|[1-9]\d*)(\.\d+)?$/);
  const settings = list(object({ name: text, value: text }));
  const domainCounts = list(object({ name: text, items: count }));
  const estimate = { value: nullable(decimal), low: nullable(decimal), high: nullable(decimal), method: text };
  const metrics = list(object({ name: text, ...estimate }));
  const errorRate = object({
    errors: count, trials: count, ...estimate,
    solutions: optional(object({ tried: count, supplied: count, misjudged: count })),
  });
  const histogram = object({
    low: decimal, high: decimal, counts: list(count), undefined: count, mean: nullable(decimal),
  });

  const definition = object({
    name: text, version: text, visibility: oneOf("private", "public"),
    independence: nullable(oneOf("third-party", "owner", "self")),
    blueprint: nullable(object({ description: nullable(text), domains: domainCounts })),
    grader: object({ name: text, version: positive, settings: or([], settings), digest: optional(digest) }),
    metrics: list(object({ name: text, direction: oneOf("higher", "lower") }), 1),
    conditions: object({
      samples: positive, runs: positive, tolerance: decimal, seed: count,
      time_limit_ms: positive, memory_bytes: positive,
    }),
    policy: object({
      disclosure: oneOf("exact", "ladder", "sealed"), decimals: integer(0, 30), bar: optional(decimal),
      budget: optional(positive), period_seconds: optional(positive), openings: optional(count),
    }),
    forms: or({}, object({
      rerun: or("latest", oneOf("best", "latest", "none")), runs: optional(positive),
      generator: optional(object({ digest, command: list(text), salt_commitment: digest, beacon: nullable(text) })),
    })),
  });

  const results = object({
    items: positive, missing: nullable(count), metrics,
    domains: list(object({ name: text, items: positive, metrics })),
    transcript: nullable(object({ root: digest, sum: nullable(count) })),
    samples: optional(object({ passed: count, wrong: count, error: count, timeout: count })),
    claims: or([], list(object({
      metric: text, claimed: decimal, measured: nullable(decimal),
      verdict: oneOf("confirmed", "overstated", "understated", "undefined"),
    }))),
    bar: optional(object({ value: decimal, cleared: nullable(flag) })),
  });

  const findings = {
    failure: nullable(text), results: nullable(results),
    observed: nullable(list(object({
      time_ms: count, peak_memory_bytes: nullable(count),
      conduct: nullable(object({ network: count, forbidden_paths: count })),
    }))),
  };

  const outcome = oneOf("reproduced", "unstable", "failed", "aborted");
  const setup = {
    conditions: nullable(object({
      sandbox: text, version: text, network: oneOf("none"),
      limits: list(object({ name: text, value: count, mechanism: text })),
    })),
    runtime: nullable(object({
      evalrecord: text, python: text, system: text,
      environment: nullable(object({
        prepared: nullable(text), dirHash: digest, packages: list(object({ name: text, version: text })),
      })),
    })),
    hardware: nullable(object({ architecture: text, cpu: nullable(text), cores: positive, memory_bytes: count })),
  };

  const evidence = (aboutKind, fields, restsOn = () => ({})) => ({
    isEvidence: true,
    fields: { about: digest, ...fields },
    subject: (said) => ({ [aboutKind]: said.about }),
    restsOn: (said) => ({ [aboutKind]: said.about, ...restsOn(said) }),
  });

  /** Each kind of statement: its fields, its subject's digests by name, and the ids that it rests on by kind. */
  const KINDS = {
    benchmark: {
      fields: { definition },
      subject: async (_, raw) => ({ benchmark: await digestOf(canonical(raw.definition)) }),
    },
    form: {
      fields: {
        benchmark: digest, number: positive, items_root: digest, items: positive, domains: domainCounts,
        clusters: nullable(positive), public_files: nullable(digest),
        origin: or("fixed", oneOf("fixed", "bank", "generated", "collected")),
        freeze: optional(digest), beacon: optional(text),
      },
      subject: (said) => ({ items: said.items_root }),
      restsOn: ({ benchmark, freeze }) => ({ benchmark, freeze }),
    },
    submission: {
      fields: {
        benchmark: digest, form: nullable(digest), submitter: text, attempt: positive, aborted: count,
        previous: nullable(digest), command: list(text), declared: settings,
        source: object({ commit: gitId, tree: gitId, dirHash: digest, path: text, repository: nullable(text) }),
        model: object({
          name: text, hub: optional(text), revision: optional(text),
          weights: optional(object({ dirHash: digest, files: count, bytes: count })),
        }),
        claims: list(object({ metric: text, value: decimal })),
      },
      subject: ({ source, model }) => ({ source: source.dirHash, weights: model.weights?.dirHash }),
      restsOn: ({ benchmark, form }) => ({ benchmark, form }),
    },
    evaluation: {
      fields: {
        submission: digest, form: digest, experiment: digest, outcome, ...findings, ...setup,
        withheld: optional(digest), standing: optional(digest), opened: or(0, count), worker: optional(text),
      },
      restsOn: ({ submission, form }) => ({ submission, form }), // its subject is its submission's: see RULES
    },
    freeze: evidence("benchmark", { log_size: positive, log_root: digest }),
    release: evidence(
      "evaluation", { freeze: digest, salt: digest, findings: object(findings) }, ({ freeze }) => ({ freeze }),
    ),
    retirement: evidence("form", { salt: digest, generator_salt: nullable(digest) }),
    retraction: evidence("evaluation", { reason: text }),
    "grader-audit": evidence("form", {
      false_accepts: errorRate, false_rejects: errorRate,
      prompts: object({
        containing_label: count, pointing_at_tests: count, shortest: count, median: count, longest: count,
      }),
    }),
    statistics: evidence("form", {
      submissions: count, submitters: count, alpha: nullable(decimal),
      difficulty: nullable(histogram), discrimination: nullable(histogram),
      agreement: object({ evaluations: count, agreeing: count, repeats: count, same_grade: nullable(decimal) }),
      dimensionality: nullable(object({
        components: count, eigenvalues: list(decimal), thresholds: list(decimal),
        items: positive, replicates: positive, seed: count, correlation: text,
      })),
      drift: nullable(object({ items: positive, earlier: decimal, later: decimal, correlation: nullable(decimal) })),
    }),
    opening: evidence("evaluation", {
      release: nullable(digest), number: positive, challenge: digest, digest, spent: positive,
      positions: list(count, 1, MAX_OPENED_ITEMS),
    }, ({ release }) => ({ release })),
    reproduction: {
      fields: {
        about: digest, audited: text, experiment: digest, unresolved: count, ...setup,
        finding: oneOf("agrees", "disagrees", "refutes", "unanswered"),
        rerun: nullable(object({ outcome, failure: nullable(text), results: nullable(results), regenerated: flag })),
        demand: nullable(object({ nonce: matching(/^.{1,200}$/su), count: integer(1, MAX_OPENED_ITEMS) })),
        spot_check: nullable(object({
          opening: digest, keyid: digest, index: count, number: positive, wrong_paths: count, wrong_grades: count,
          disputed_grades: count, different_predictions: nullable(count), failure: nullable(text),
        })),
      },
      subject: (said) => ({ evaluation: said.about }), // which is in another log, so it rests on nothing
    },
    key: {
      fields: { statement_key: text, log_key: nullable(text), stolen: flag },
      subject: async (said) => ({ key: await digestOf(said.statement_key) }),
    },
  };
  const EVERY_PREDICATE = {
    evaluator: text, issued_at: matching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/), critical: or([], list(text)),
  };

  /** Step 1: one of our files, which a newer version is told apart from. */
  function typedFile(json, sort, fields) {
    const family = `application/vnd.evalrecord.${sort}.v`;
    const found = json?.mediaType;
    if (found === `${family}1+json`) return object({ mediaType: text, ...fields })(json, sort);
    if (typeof found === "string" && found.startsWith(family)) {
      refuse("undecided", `its format, ${found.slice(0, 80)}, is unknown to this script`);
    }
    return refuse("unreadable", `it is no ${sort} file of evalrecord`);
  }

  const RECORD_FILE = {
    checkpoint: text,
    entries: list(object({
      statement: is(isObject), signature: object({ keyid: text, sig: text }), index: integer(), proof: list(text),
    }), 1, MAX_ENTRIES),
  };
  const TRUST_FILE = {
    evaluator: text, url: optional(text), policy: text,
    keys: list(object({
      vkey: text, until: nullable(object({ size: count, root: text })),
      role: or("statement", oneOf("statement", "log")),
    })),
  };

  // Keys, policies and checkpoints (C2SP)

  const ED25519 = 1;
  const COSIGNATURE = 4;
  const KEY_NAME = /^[^\p{White_Space}\0-\x1f+]+$/u;

  function wholeNumber(digits) {
    need(/^(0|[1-9]\d{0,18})$/.test(digits) && BigInt(digits) < 2n ** 63n, "a number is not plain decimal");
    return BigInt(digits);
  }

  async function readKey(vkey) {
    const [name, id, ...rest] = vkey.split("+");
    const data = unbase64(rest.join("+"));
    const [type, bytes] = [data[0], data.slice(1)];
    need(KEY_NAME.test(name) && bytes.length === 32 && [ED25519, COSIGNATURE].includes(type), "a key is malformed");
    need(id === (await digestOf(name, "\n", data)).slice(0, 8), `the ID of the key ${name} does not match it`);
    return { name, id, type, bytes, keyid: await digestOf(bytes) };
  }

  /** `members` holds witnesses and groups by name, each after all that it names. */
  async function readPolicy(source) {
    const [logs, members, quorums, keyids, grouped] = [[], new Map(), [], new Set(), new Set()];
    const newKey = async (vkey, type) => {
      const key = await readKey(vkey);
      need(key.type === type && !keyids.has(key.keyid), "a key is of the wrong type, or would count twice");
      keyids.add(key.keyid);
      return key;
    };
    const define = (name, member) => {
      need(name !== "none" && !members.has(name), `the name ${name} is taken`);
      members.set(name, member);
    };
    for (const line of source.replace(/^\ufeff/, "").split(/\r?\n/)) {
      need(!/[\0-\x08\n-\x1f\x7f]/.test(line), "the policy holds a control character");
      const [rule = "#", ...words] = line.split(/[ \t]+/).filter(Boolean);
      if (rule === "log" && [1, 2].includes(words.length)) {
        logs.push(await newKey(words[0], ED25519));
      } else if (rule === "witness" && [2, 3].includes(words.length)) {
        define(words[0], { key: await newKey(words[1], COSIGNATURE) });
      } else if (rule === "group" && words.length > 2) {
        const [name, threshold, ...names] = words;
        for (const member of names) {
          need(members.has(member) && !grouped.has(member), `${member} is unknown, or would count twice`);
          grouped.add(member);
        }
        const needed = threshold === "any" ? 1 : threshold === "all" ? names.length : wholeNumber(threshold);
        need(1 <= needed && needed <= names.length, `the group ${name} cannot have that threshold`);
        define(name, { needed, names });
      } else if (rule === "quorum" && words.length === 1) {
        need(words[0] === "none" || members.has(words[0]), "the quorum is no witness or group");
        quorums.push(words[0]);
      } else {
        need(rule.startsWith("#"), "the policy has a line that is no log, witness, group or quorum");
      }
      need(logs.length + members.size <= MAX_POLICY_RULES, "the policy has too many lines");
    }
    need(quorums.length === 1, "a policy needs one quorum line");
    return { logs, members, quorum: quorums[0] };
  }

  async function readTrust(json) {
    const file = typedFile(json, "trust", TRUST_FILE);
    return failingAs("unreadable", "it is malformed", async () => {
      const policy = await readPolicy(file.policy);
      const listed = await Promise.all(file.keys.map(async (key) => ({ ...key, ...(await readKey(key.vkey)) })));
      const signers = new Map(listed.filter((key) => key.role === "statement").map((key) => [key.keyid, key]));
      const { logs } = policy;
      need(signers.size && [...signers.values()].every((key) => key.type === ED25519), "it has no statement key");
      need(logs.length && logs.every((key) => key.name === file.evaluator), "its logs are not the evaluator's");
      need(!logs.some((key) => signers.has(key.keyid)), "one key signs both statements and checkpoints");
      const retired = new Map(listed.filter((key) => key.until).map((key) => [key.keyid, key.until]));
      const fingerprint = (await digestOf(canonical(file))).match(/.{8}/g).slice(0, 4).join("-");
      return { evaluator: file.evaluator, policy, signers, retired, fingerprint };
    });
  }

  function readCheckpoint(note) {
    const gap = note.lastIndexOf("\n\n");
    const clean = !/[\0-\t\v-\x1f]/.test(note) && [...note].length <= MAX_NOTE_CHARACTERS;
    need(clean && gap > 0 && note.endsWith("\n"), "it is no signed note");
    const lines = note.slice(0, gap).split("\n");
    need(lines.length >= 3 && lines.every(Boolean) && unbase64(lines[2]).length === 32, "it is malformed");
    const signatures = note.slice(gap + 2, -1).split("\n").map((line) => {
      const [dash, name, encoded = "", ...surplus] = line.split(" ");
      const data = unbase64(encoded);
      need(dash === "\u2014" && data.length > 4 && KEY_NAME.test(name) && !surplus.length, "a signature is malformed");
      return { name, id: hex(data.slice(0, 4)), signature: data.slice(4) };
    });
    need(signatures.length <= MAX_NOTE_SIGNATURES, "it has too many signatures");
    return { body: note.slice(0, gap + 1), origin: lines[0], size: wholeNumber(lines[1]), root: lines[2], signatures };
  }

  /** One bad signature under a known key spoils the whole note. */
  async function hasSigned(key, { body, signatures }) {
    const own = signatures.filter(({ name, id }) => name === key.name && id === key.id);
    for (const { signature } of own) {
      const time = bigEndian(signature.slice(0, 8));
      const good = key.type === ED25519
        ? await verifies(key, body, signature)
        : time < 2n ** 63n && (await verifies(key, `cosignature/v1\ntime ${time}\n${body}`, signature.slice(8)));
      need(good, `the signature of ${key.name} does not match the checkpoint`);
    }
    return own.length > 0;
  }

  /** Gives the first of the policy's log keys that signed. */
  async function checkPolicy(checkpoint, { logs, members, quorum }) {
    const signers = [];
    for (const key of logs) {
      if (key.name === checkpoint.origin && (await hasSigned(key, checkpoint))) signers.push(key);
    }
    need(signers.length, `no trusted key of ${checkpoint.origin} signed the checkpoint`);
    const met = new Set(["none"]);
    for (const [name, { key, needed, names }] of members) {
      if (key ? await hasSigned(key, checkpoint) : names.filter((one) => met.has(one)).length >= needed) met.add(name);
    }
    need(met.has(quorum), "too few witnesses cosigned the checkpoint");
    return signers[0];
  }

  /** Step 3. Gives true if a retired key signed a log older than its retirement, as a thief could. */
  async function checkCheckpoint(checkpoint, trust) {
    const until = trust.retired.get((await checkPolicy(checkpoint, trust.policy)).keyid);
    const older = until !== undefined && checkpoint.size < until.size;
    const last = until !== undefined && checkpoint.size === BigInt(until.size) && checkpoint.root === until.root;
    need(!until || older || last, "the checkpoint is signed by a log key that had been retired");
    return older;
  }

  /** RFC 9162, section 2.1.3.2. */
  async function isIncluded(entry, index, proof, { size, root }) {
    if (index < 0 || index >= size) return false;
    let [node, place, last] = [await sha256([0], entry), BigInt(index), size - 1n];
    for (const sibling of proof.map(unbase64)) {
      if (last === 0n || sibling.length !== 32) return false;
      if (place % 2n === 1n || place === last) {
        node = await sha256([1], sibling, node);
        while (place % 2n === 0n && place > 0n) [place, last] = [place / 2n, last / 2n];
      } else {
        node = await sha256([1], node, sibling);
      }
      [place, last] = [place / 2n, last / 2n];
    }
    return last === 0n && base64(node) === root;
  }

  // Statements

  /** Step 4. We build the log entry ourselves, or a true proof of some other entry would pass. */
  async function checkEntry({ statement, signature, index, proof }, checkpoint, trust) {
    const [payload, payloadType] = [utf8(canonical(statement)), "application/vnd.in-toto+json"];
    const key = trust.signers.get(signature.keyid);
    need(key, "it is signed by a key that is not in the trust file");
    const signed = joined(`DSSEv1 28 ${payloadType} ${payload.length} `, payload);
    need(await verifies(key, signed, unbase64(signature.sig)), "it was altered, and does not match its signature");
    need(index < (trust.retired.get(key.keyid)?.size ?? Infinity), "it is signed by a key that had been retired");
    const entry = canonical({ payload: base64(payload), payloadType, signatures: [signature] });
    need(await isIncluded(entry, index, proof, checkpoint), "it is not proved to be in the log");
  }

  /** Step 5. Gives null for a kind that this script does not know. */
  async function decode({ statement, index }, origin) {
    const kind = Object.keys(KINDS).find((name) => statement.predicateType === `urn:evalrecord:${name}:v1`);
    if (!kind || statement._type !== "https://in-toto.io/Statement/v1") return null;
    const { fields, subject, restsOn } = KINDS[kind];
    const said = await failingAs("undecided", `this script cannot read the ${kind} statement`, () =>
      object({ ...EVERY_PREDICATE, ...fields })(statement.predicate, "predicate"));
    const step = (value, name) => (isObject(value) && Object.hasOwn(value, name) ? value[name] : undefined);
    const unknown = said.critical.find((path) => path.split(".").reduce(step, said) === undefined);
    if (unknown !== undefined) refuse("undecided", `the ${kind} needs a verifier that understands ${unknown}`);
    need(said.evaluator === origin, `a statement in the log of ${origin} names another evaluator`);
    if (subject) {
      const described = given(await subject(said, statement.predicate));
      const expected = described.map(([name, sha256]) => ({ name, digest: { sha256 } }));
      need(same(statement.subject, expected), `the subject of the ${kind} is not what it describes`);
    }
    const id = await digestOf(canonical(statement));
    return { id, kind, index, statement, said, cites: given(restsOn?.(said) ?? {}) };
  }
  const given = (digests) => Object.entries(digests).filter(([, value]) => value);

  /** Step 6, by kind. `find` gives the entry with an id; what an entry rests on has passed already. */
  const RULES = {
    form({ said: form }, find) {
      const forwardDated = ["generated", "collected"].includes(form.origin);
      need(forwardDated === (form.freeze !== null), "only a forward-dated form follows a freeze");
      need(!form.freeze || find(form.freeze).said.about === form.benchmark, "the freeze is another benchmark's");
      if (form.origin !== "generated") return;
      const { generator } = definitionOf(form, find).forms;
      need(generator, "the form is generated, but the benchmark fixed no generator");
      need((generator.beacon === null) === (form.beacon === null), "the beacon is not as the benchmark announced");
    },

    submission({ said: { form, benchmark } }, find) {
      need(!form || find(form).said.benchmark === benchmark, "the form is another benchmark's");
    },

    async evaluation({ said: evaluation, statement }, find) {
      const [submission, form] = [find(evaluation.submission), find(evaluation.form)];
      need(form.said.benchmark === submission.said.benchmark, "the form is another benchmark's");
      need(same(statement.subject, submission.statement.subject), "the evaluation is about other code or weights");
      const experiment = await experimentOf(submission, form, find(form.said.benchmark));
      need(evaluation.experiment === experiment, "the experiment is not what the statements describe");
      checkChoiceOfForm(submission, form, find);
      const { disclosure } = definitionOf(form.said, find).policy;
      checkDisclosure(evaluation, disclosure);
      if (evaluation.results) checkResults(evaluation.results, evaluation, find, { whole: disclosure === "exact" });
    },

    freeze({ said, index }) {
      need(said.log_size === index, "the freeze does not cite the log just before it");
    },

    async release({ said: release, statement }, find) {
      const evaluation = find(release.about).said;
      const opened = await digestOf(unhex(release.salt), canonical(statement.predicate.findings));
      need(opened === evaluation.withheld, "the released findings are not those that were withheld");
      const { benchmark } = find(evaluation.form).said;
      need(find(release.freeze).said.about === benchmark, "the freeze is another benchmark's");
      const [whole, step] = [release.findings.results, evaluation.results];
      need((whole !== null) === (evaluation.outcome === "reproduced"), "the release belies the outcome");
      if (whole) checkResults(whole, evaluation, find, { whole: true });
      need(!step || step.metrics[0].value === whole.metrics[0].value, "the release belies its step");
    },

    async retirement({ said: { about, generator_salt: salt } }, find) {
      const promised = definitionOf(find(about).said, find).forms.generator?.salt_commitment;
      const opens = !salt || promised === (await derive(unhex(salt), "salt-commitment"));
      need(opens, "the generator's salt is not the one that the benchmark committed to");
    },

    async opening({ said: { about, release, challenge, positions, spent } }, find) {
      const evaluation = find(about).said;
      need(!release || find(release).said.about === about, "the opening cites another evaluation's release");
      const { results } = release ? find(release).said.findings : evaluation;
      need(results?.transcript, "the opening is of a result that is withheld or absent");
      const form = find(evaluation.form).said;
      const cap = Math.min(form.items, definitionOf(form, find).policy.openings ?? Math.floor(form.items / 5));
      need(Math.max(positions.length, evaluation.opened) <= spent, "the opening miscounts the items revealed");
      need(spent <= cap, "more items were opened than the benchmark allows");
      const selected = await select(challenge, positions.length, form.items);
      need(same(positions, selected), "the opened items are not those that the challenge selects");
    },

    reproduction({ said: { rerun, demand, spot_check: check, finding, conditions } }) {
      need(rerun ? !demand && !check : demand, "the reproduction is not of one re-run or one demand");
      need(!rerun || (rerun.outcome === "reproduced") === !!rerun.results, "the re-run belies its outcome");
      const possible = rerun ? ["agrees", "disagrees"] : [check ? findingOf(check) : "unanswered"];
      need(possible.includes(finding), "the finding is not what the reproduction reports");
      const ran = rerun || (check && check.different_predictions !== null);
      need(!ran || conditions, "a reproduction that ran names no sandbox");
    },
  };

  function findingOf(check) {
    if (check.wrong_paths || check.wrong_grades) return "refutes";
    return check.disputed_grades || check.different_predictions || check.failure ? "disagrees" : "agrees";
  }

  /** The first places of a shuffle of 0 to size - 1. `moved` holds only those that were swapped. */
  async function select(challenge, wanted, size) {
    const [moved, selected] = [new Map(), []];
    for (let place = 0; place < wanted; place++) {
      const draw = bigEndian(await sha256(unhex(challenge + place.toString(16).padStart(16, "0"))));
      const other = place + Number(draw % BigInt(size - place));
      selected.push(moved.get(other) ?? other);
      moved.set(other, moved.get(place) ?? place);
    }
    return selected;
  }

  const definitionOf = (form, find) => find(form.benchmark).said.definition;

  function experimentOf(...entries) {
    const [{ model, command, source }, { items_root, public_files }, { definition: { grader, conditions } }] =
      entries.map((entry) => entry.statement.predicate); // as signed, with any unknown fields
    const { dirHash, path } = source;
    return digestOf(canonical({ model, command, source: dirHash, path, items_root, public_files, grader, conditions }));
  }

  function checkChoiceOfForm(submission, form, find) {
    const own = submission.said.form;
    if (own === null) {
      need(submission.index < form.index, "the submission waited for a form that was already logged");
    } else if (own !== form.id) {
      const rerun = form.said.number > find(own).said.number && definitionOf(form.said, find).forms.rerun !== "none";
      need(rerun, "the submission ran on a form that is not its own");
    }
    const { freeze } = form.said;
    need(!freeze || submission.index < find(freeze).index, "the submission was logged after submissions had closed");
  }

  function checkDisclosure({ outcome, results, observed, withheld, conditions }, disclosure) {
    const reproduced = outcome === "reproduced";
    need(reproduced || !results, `a run that is ${outcome} has a score`);
    need(!reproduced || conditions, "a reproduced run names no sandbox");
    if (disclosure === "exact" || outcome === "aborted") {
      need(!withheld, "findings are withheld, though the policy publishes them");
      need(!reproduced || results, "a reproduced run has no results");
    } else {
      const hidden = withheld && !observed && !(disclosure === "sealed" && results);
      need(hidden, `findings that a ${disclosure} policy hides show`);
    }
  }

  /** Results are `whole` unless they are a ladder's step. */
  function checkResults(results, evaluation, find, { whole }) {
    const form = find(evaluation.form).said;
    const definition = definitionOf(form, find);
    const names = (holder) => holder.metrics.map((metric) => metric.name);
    need(results.items === form.items, "the results cover another number of items than the form holds");
    const expected = names(definition).slice(0, whole ? Infinity : 1);
    need(same(names(results), expected), "the results are not in the benchmark's metrics");
    need((results.transcript !== null) === whole, "the transcript is not as the policy says");
    if (!whole) {
      const more = results.domains.length || results.claims.length || results.bar || results.samples;
      need(!more, "a ladder's step holds more than a headline");
      return;
    }
    const claims = find(evaluation.submission).said.claims.flatMap((claim) =>
      definition.metrics.filter(({ name }) => name === claim.metric).map((metric) => judge(claim, metric, results)));
    need(same(results.claims, claims), "a claim is misjudged");
    checkBar(results, definition);
    checkTranscriptSum(results, definition);
  }

  // A decimal has at most 62 places, so in units of 10^-64 all arithmetic is exact.
  const placesOf = (decimal) => decimal.split(".")[1]?.length ?? 0;
  const units = (decimal) => BigInt(decimal.replace(".", "")) * 10n ** BigInt(64 - placesOf(decimal));
  const advantage = ({ direction }, one, other) => (units(one) - units(other)) * (direction === "higher" ? 1n : -1n);
  const withinHalfAPlace = (gap, places) => 2n * (gap < 0n ? -gap : gap) <= 10n ** BigInt(64 - places);

  function judge({ value: claimed }, metric, results) {
    const measured = results.metrics.findLast(({ name }) => name === metric.name).value;
    let verdict = "undefined";
    if (measured !== null) {
      const gap = advantage(metric, claimed, measured);
      const places = Math.min(Math.max(placesOf(claimed), 2), placesOf(measured));
      verdict = withinHalfAPlace(gap, places) ? "confirmed" : gap > 0n ? "overstated" : "understated";
    }
    return { metric: metric.name, claimed, measured, verdict };
  }

  function checkBar({ bar, metrics: [headline] }, { policy, metrics: [metric] }) {
    need((bar?.value ?? null) === policy.bar, "the bar is not the one that the benchmark fixed");
    if (!bar) return;
    if (headline.value === null) return need(bar.cleared === null, "the bar is judged, but the headline is undefined");
    const margin = advantage(metric, headline.value, bar.value); // the bar was judged before rounding
    need(withinHalfAPlace(margin, policy.decimals) || bar.cleared === margin > 0n, "the bar is misjudged");
  }

  function checkTranscriptSum({ transcript: { sum }, items, metrics }, { conditions, policy }) {
    const samples = BigInt(items) * BigInt(conditions.samples);
    for (const { name, value } of metrics.filter((metric) => ["accuracy", "pass@1"].includes(metric.name))) {
      const agrees = sum !== null && sum <= samples && value === rounded(BigInt(sum), samples, policy.decimals);
      need(agrees, `${name} is not what the transcript adds up to`);
    }
  }

  /** A fraction from 0 to 1 as a decimal, with ties to even. */
  function rounded(numerator, denominator, places) {
    const scaled = numerator * 10n ** BigInt(places);
    const [down, twiceTheRest] = [scaled / denominator, 2n * (scaled % denominator)];
    const up = twiceTheRest > denominator || (twiceTheRest === denominator && down % 2n === 1n);
    const digits = String(down + BigInt(up)).padStart(places + 1, "0");
    return places ? `${digits[0]}.${digits.slice(1)}` : digits;
  }

  /** Steps 6 and 7. Gives the evaluation with all that belongs to it, or null if the first entry is none. */
  async function checkStory(entries) {
    const byId = new Map(entries.map((entry) => [entry.id, entry]));
    const find = (id) => byId.get(id);
    need(byId.size === entries.length, "the record holds one statement twice");
    for (const entry of entries.toSorted((one, other) => one.index - other.index)) {
      for (const [kind, id] of entry.cites) {
        const withdrawsFinding = entry.kind === "retraction" && find(id)?.kind === "reproduction";
        need(find(id)?.kind === kind || withdrawsFinding, `the ${kind} that the ${entry.kind} cites is missing`);
        need(find(id).index < entry.index, `the ${entry.kind} was logged before its ${kind}`);
      }
      await RULES[entry.kind]?.(entry, find);
    }
    const [first] = entries;
    const foundation = new Set([first]);
    for (const entry of foundation) entry.cites.forEach(([, id]) => foundation.add(find(id)));
    const inOrder = [...foundation].every((entry, place) => entries[place] === entry);
    need(inOrder, "the first entry is not followed by the statements that it rests on, in order");
    const stray = entries.slice(foundation.size).find((entry) => !KINDS[entry.kind].isEvidence);
    need(!stray, `the record holds a ${stray?.kind} statement that is no part of it`);
    if (first.kind !== "evaluation") return null;

    const [submission, form] = [find(first.said.submission), find(first.said.form)];
    const about = (id, kind) => entries.filter((entry) => entry.kind === kind && entry.said.about === id);
    const inTime = about(form.said.benchmark, "freeze").every(({ index }) => index > submission.index);
    need(inTime, "the submission was logged after submissions had closed");
    const secret = about(form.id, "retirement").every(({ index }) => index > first.index);
    need(secret, "the evaluation was logged after the form's secret had been published");
    return {
      evaluation: first.said, submission: submission.said, form: form.said, definition: definitionOf(form.said, find),
      results: (about(first.id, "release")[0]?.said.findings ?? first.said).results,
    };
  }

  /** Step 8. A page that demands witnesses names them in the policy of the trust file that it pins. */
  function checkDemands(story, entries, { commit, benchmark }, isPinned) {
    if (commit != null) {
      const found = story?.submission.source.commit;
      need(commit.length >= 7 && found?.startsWith(commit.toLowerCase()), `the record is not of commit ${commit}`);
    }
    if (benchmark != null) {
      const { name, version } = story?.definition ?? {};
      const found = benchmark.includes("@") ? `${name}@${version}` : name;
      need(story && found === benchmark, `the record is not of ${benchmark}`);
    }
    const retraction = entries.find(({ kind, said }) => kind === "retraction" && said.about === entries[0].id);
    if (retraction) {
      need(isPinned, "it holds a retraction, signed with keys that are not pinned and that anyone could have made");
      const { issued_at: when, reason } = retraction.said;
      throw new Refusal("rejected", `the evaluator retracted it on ${when.slice(0, 10)}: ${reason}`, "retracted");
    }
  }

  // Badges, template 1

  const RECORD_TAG = /<record xmlns="urn:evalrecord:badge" template="(\d{1,9})">([^<]*)<\/record>/;
  const INVISIBLE =
    /[\0-\x1f\x7f-\x9f\xad\u061c\u180e\u200b-\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb\ufffe\uffff]/g;

  /** The record in a file, and the picture around it if the file is a badge. No XML parser runs. */
  async function unpack(bytes) {
    const markup = bytes.length <= MAX_FILE_BYTES ? decodeText(bytes, { fatal: false }) : "";
    if (!/^[ \t\r\n]*</.test(markup)) return { json: readJson(bytes), picture: null };
    const [, template, record] = RECORD_TAG.exec(markup) ?? refuse("unreadable", "it is markup with no record inside");
    if (template !== "1") refuse("undecided", `its badge template, ${template}, is unknown to this script`);
    const inside = await failingAs("unreadable", "the record inside the badge", () => unbase64(record));
    return { json: readJson(inside), picture: markup.replace(/\r\n?/g, "\n") };
  }

  function checkPicture(picture, caption, json) {
    const drawn = caption && draw(caption, base64(utf8(canonical(json))));
    const alike = drawn && picture.includes(drawn) && !/[^ \t\n]/.test(picture.replace(drawn, ""));
    need(alike, "the badge was altered: its picture is not the one that its record draws");
  }

  function shown(text, longest) {
    const characters = [...text];
    const clipped = characters.length <= longest ? text : `${characters.slice(0, longest - 1).join("")}\u2026`;
    return clipped.replace(INVISIBLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
  }

  function captionOf(story) {
    const { evaluation, submission, form, definition, results } = story;
    const label = `${shown(definition.name, 32)}@${shown(definition.version, 16)}` +
      (form.number > 1 ? `, form ${form.number}` : "");
    const message = messageOf(story);
    const title = `${shown(submission.model.name, 200)} on ${label} (${form.items} ${definition.visibility} items): ` +
      `${message}. Evaluator ${shown(evaluation.evaluator, 200)}, commit ${submission.source.commit.slice(0, 12)}.`;
    const colour = results?.metrics[0].value ? "0b63c4" : "6e7781";
    return { model: shown(submission.model.name, 28), label, message, colour, title };
  }

  function messageOf({ evaluation: { outcome, standing }, submission, definition, results }) {
    if (outcome !== "reproduced") return `no score: ${outcome}`;
    if (!results) return standing ? "withheld: no clear gain" : "withheld";
    const [{ name, value }, { samples }] = [results.metrics[0], definition.conditions];
    const score = `${shown(name, 24)} ${value ?? "undefined"}`;
    if (samples === 1 && !name.startsWith("pass@")) return score;
    const temperature = submission.declared.find((setting) => setting.name === "temperature")?.value;
    return `${score} (n=${samples}, ${temperature ? `declared T=${shown(temperature, 8)}` : "T undeclared"})`;
  }

  function draw(caption, record) {
    const escaped = (words) => words.replace(/[<>&"']|[^ -~]/gu, (char) => `&#${char.codePointAt(0)};`);
    const advance = (char) =>
      " !'(),-./:;I[\\]fijlrt|".includes(char) ? 4 : "%@MWmw".includes(char) || char > "\u2000" ? 11 : 7;
    const widthOf = (words) => [...words].reduce((width, char) => width + advance(char), 14);
    const cell = (words, left) =>
      `<svg x="${left}" width="${widthOf(words)}" height="20"><text x="7" y="14" ` +
      `textLength="${widthOf(words) - 14}" lengthAdjust="spacingAndGlyphs">${escaped(words)}</text></svg>`;
    const [model, label, message] = [caption.model, caption.label, caption.message].map(widthOf);
    const width = model + label + message;
    const title = escaped(`${caption.title} A picture proves nothing: verify this file.`);
    return [
      `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="20" viewBox="0 0 ${width} 20" ` +
        `role="img" aria-label="${title}">`,
      `<title>${title}</title>`,
      `<rect width="${width}" height="20" rx="3" fill="#${caption.colour}"/>`,
      `<rect width="${model + 3}" height="20" rx="3" fill="#24292f"/>`,
      `<rect x="${model}" width="${label}" height="20" fill="#4b535d"/>`,
      '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-rendering="geometricPrecision">',
      cell(caption.model, 0),
      cell(caption.label, model),
      cell(caption.message, model + label),
      "</g>",
      `<metadata><record xmlns="urn:evalrecord:badge" template="1">${record}</record></metadata>`,
      "</svg>",
    ].join("\n");
  }

  // The verdict

  /** Step 2. Keys that a record brought can expose it, but never confirm it. */
  async function hintedKeys(origin, issuer) {
    const context = `no keys of ${origin} are pinned, and the record names none`;
    const hint = await failingAs("undecided", context, () => readTrust(issuer));
    need(hint.evaluator === origin, `the checkpoint is of ${origin}, but the record's keys are another evaluator's`);
    return hint;
  }

  /** Go's JSON reader ignores case, and would show an unsigned "Statement" in place of the one that we checked. */
  function checkNoTwinKeys(record) {
    for (const unsigned of [record, ...record.entries.flatMap((entry) => [entry, entry.signature])]) {
      const keys = Object.keys(unsigned).map((key) => key.toLowerCase());
      if (new Set(keys).size < keys.length) refuse("unreadable", "two keys of one object differ only in case");
    }
  }

  async function judgeFile(file, trustFile, demands) {
    const bytesOf = (data) => (typeof data === "string" ? utf8(data) : new Uint8Array(data));
    const pinned = trustFile == null ? null
      : await failingAs(null, "the trust file", () => readTrust(readJson(bytesOf(trustFile))));
    const { json, picture } = await unpack(bytesOf(file));
    const unverified = typedFile(json, "record", RECORD_FILE);
    checkNoTwinKeys(json);
    const checkpoint = await failingAs("rejected", "the checkpoint fails", () => readCheckpoint(unverified.checkpoint));
    const { origin } = checkpoint;
    const trust = pinned?.evaluator === origin ? pinned : await hintedKeys(origin, json.issuer);
    const byRetiredKey = await checkCheckpoint(checkpoint, trust);
    const entries = [];
    for (const entry of unverified.entries) {
      await failingAs("rejected", `log entry ${entry.index} fails`, () => checkEntry(entry, checkpoint, trust));
      const decoded = await decode(entry, origin);
      if (decoded) entries.push(decoded);
      if (!entries.length) refuse("undecided", "the record is of a kind of statement that this script does not know");
    }
    const story = await checkStory(entries);
    checkDemands(story, entries, demands, trust === pinned);
    const caption = story && captionOf(story);
    if (picture !== null) checkPicture(picture, caption, json);
    if (trust !== pinned) refuse("undecided", `no keys of ${origin} are pinned, and anyone can sign a record`);

    const [verdict, reason] = story?.results
      ? ["verified", `${origin} signed that it ran this commit and measured this score`]
      : ["no-score", `${origin} signed this ${entries[0].kind} statement, which shows no score`];
    const doubt = byRetiredKey ? "; but a retired log key signed the checkpoint, which a thief could have done" : "";
    const record = {
      evaluator: origin, fingerprint: trust.fingerprint, logSize: String(checkpoint.size), id: entries[0].id,
      statement: entries[0].statement, results: story?.results ?? null,
      commit: story?.submission.source.commit ?? null, caption,
    };
    return { verdict, label: LABELS[verdict], reason: reason + doubt, record };
  }

  /** A failure of the browser or the network is "could not tell", never "false". */
  async function verdictOf(work) {
    const judged = await work().catch((error) => {
      const { verdict, label, message } = error instanceof Refusal ? error
        : new Refusal("undecided", `this browser cannot check it, which needs HTTPS and Ed25519 (${error})`);
      return { verdict, label, reason: message, record: null }; // what nobody vouches for is not handed out
    });
    return { ...judged, reason: shown(judged.reason, MAX_REASON_CHARACTERS) };
  }

  /** Text or bytes as they are. A URL or a Blob is read up to just past the limit, which the parser then names. */
  async function load(source) {
    if (!(source instanceof URL || source instanceof Blob)) return source;
    try {
      if (source instanceof Blob) return await source.slice(0, MAX_FILE_BYTES + 1).arrayBuffer();
      // "no-cache" asks the server each time, so that a retraction shows.
      const response = await fetch(source, { cache: "no-cache", signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
      if (!response.ok) throw new Error(`status ${response.status}`);
      const [reader, chunks] = [response.body.getReader(), []];
      for (let length = 0; length <= MAX_FILE_BYTES; length += chunks.at(-1).length) {
        const { done, value } = await reader.read();
        if (done) break;
        chunks.push(value);
      }
      reader.cancel();
      return await load(new Blob(chunks));
    } catch (error) {
      return refuse("undecided", `${source.name ?? source} is out of reach (${error.message})`);
    }
  }

  /** `file` and `trust` are text, bytes, Blobs or URL objects. Bad input is a verdict, not an error. */
  const verify = (file, { trust, ...demands } = {}) =>
    verdictOf(async () => judgeFile(...(await Promise.all([load(file), load(trust)])), demands));

  globalThis.evalrecord = Object.freeze({ verify });
  if (!globalThis.customElements) return; // Node, or a worker

  // The element. Text only ever enters it as text nodes.

  const STYLE = new CSSStyleSheet(); // unlike a <style> element, it needs no exception in a page's CSP
  STYLE.replaceSync(`
    :host { display: inline-block; max-width: 100%; vertical-align: top;
      font: 11px/20px Verdana, "DejaVu Sans", sans-serif }
    :host([hidden]) { display: none }
    summary { display: flex; flex-wrap: wrap; width: fit-content; border-radius: 3px; overflow: hidden;
      color: #fff; background: #4b535d; cursor: pointer }
    summary::-webkit-details-marker { display: none }
    summary > span { flex: auto; padding: 0 7px; unicode-bidi: isolate; overflow: hidden; overflow-wrap: anywhere }
    .model { background: #24292f }
    .message { background: #0b63c4 }
    :host([verdict="no-score"]) .message { background: #24292f }
    .state { background: #6e7781; font-weight: bold }
    .state::before { content: "\\2013\\a0" / "" }
    .state.verified { background: #1a7f37; &::before { content: "\\2713\\a0" / "" } }
    .state.undecided { background: #9a6700; &::before { content: "?\\a0" / "" } }
    .state.rejected, .state.unreadable { background: #c62828; &::before { content: "\\2715\\a0" / "" } }
    div { max-width: 40em; margin-top: 4px; padding: 0 10px; border: 1px solid #8c959f; border-radius: 3px;
      color: #1f2328; background: #fff; font: 13px/1.4 system-ui, sans-serif;
      overflow-wrap: anywhere; text-align: start }
  `);

  function element(name, properties, ...children) {
    const made = Object.assign(document.createElement(name), properties);
    made.append(...children);
    return made;
  }

  class EvalBadge extends HTMLElement {
    static observedAttributes = ["src", "trust", "commit", "benchmark"];
    #caption = element("summary", {});
    #state = element("span", {}); // no live region: a page may hold hundreds
    #explanation = element("div", {});
    #checks = 0;
    #result = null;

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [STYLE];
      root.append(element("details", {}, this.#caption, this.#explanation));
      this.#caption.append(this.#state);
    }

    /** What evalrecord.verify() gave, or null while the check runs. */
    get result() { return this.#result; }

    connectedCallback() { if (!this.#checks) this.#check(); }

    attributeChangedCallback() { this.#check(); }

    async #check() {
      const turn = ++this.#checks;
      this.#show(null);
      await null; // attributes arrive one by one: fetch once, for the last
      if (turn !== this.#checks) return;
      const result = await verdictOf(async () => {
        const [src, trust, commit, benchmark] = EvalBadge.observedAttributes.map((name) => this.getAttribute(name));
        const address = (where) => where && URL.canParse(where, document.baseURI)
          ? new URL(where, document.baseURI)
          : refuse("undecided", "src, or trust, is no address");
        const keys = trust === null || trust.trimStart().startsWith("{") ? trust : address(trust);
        return verify(address(src), { trust: keys, commit, benchmark });
      });
      if (turn !== this.#checks) return;
      this.#show(result);
      this.dispatchEvent(new CustomEvent("verdict", { detail: result, bubbles: true, composed: true }));
    }

    #show(result) {
      this.#result = result;
      if (result) this.setAttribute("verdict", result.verdict);
      else this.removeAttribute("verdict");
      const caption = result?.record?.caption;
      const cells = caption
        ? ["model", "label", "message"].map((part) => element("span", { className: part }, caption[part]))
        : [element("span", {}, "evaluation")];
      while (this.#state.previousSibling) this.#state.previousSibling.remove();
      this.#state.before(...cells);
      this.#state.className = `state ${result?.verdict ?? ""}`;
      this.#state.textContent = result?.label ?? "checking\u2026";
      const lines = [
        result && `${result.label.replace(/^./, (first) => first.toUpperCase())}: ${result.reason}.`,
        caption?.title,
        result?.record && "Your browser checked the signatures and log proofs, under keys that this page chose " +
          `(fingerprint ${result.record.fingerprint}), as of log size ${result.record.logSize}. That the run took ` +
          "place as stated is the evaluator's word. This check cannot know of a retraction that the file leaves out.",
      ];
      this.#explanation.replaceChildren(...lines.filter(Boolean).map((line) => element("p", {}, line)));
    }
  }

  customElements.define("eval-badge", EvalBadge);
})();
