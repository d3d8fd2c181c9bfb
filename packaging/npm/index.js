// Softlane, a Vulkan driver for machines with no GPU.
"use strict";

const { execFileSync } = require("node:child_process");
const { existsSync } = require("node:fs");
const { join } = require("node:path");
const { isMainThread } = require("node:worker_threads");

/**
 * The path of the `softlane` command.
 * @returns {string}
 */
function command() {
  const machine = `${process.platform}-${process.arch}`;
  const path = join(__dirname, "native", machine, "bin", "softlane");
  if (!existsSync(path)) throw new Error(`this package has no Softlane for ${machine}`);
  return path;
}

/**
 * Makes Softlane the only Vulkan driver of this process and its children, as `softlane exec` does.
 * Call it before anything starts Vulkan.
 * @returns {void}
 */
function select() {
  const printed = execFileSync(command(), ["env", "--format", "json"], { encoding: "utf8", env: process.env });
  /** @type {Record<string, string | null>} */
  const variables = JSON.parse(printed);
  const changes = Object.entries(variables).filter(([name, value]) => process.env[name] !== value);
  // A worker's process.env is a copy, which the Vulkan loader never sees.
  if (changes.length > 0 && !isMainThread) throw new Error("call softlane.select() on the main thread first");
  for (const [name, value] of changes) {
    if (value === null) delete process.env[name];
    else process.env[name] = value;
  }
}

module.exports = { command, select };
