#!/usr/bin/env node
// The `softlane` command.
"use strict";

const { spawn } = require("node:child_process");
const { command } = require("./index.js");

/** @type {NodeJS.Signals[]} */
const PASSED = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

try {
  const child = spawn(command(), process.argv.slice(2), { stdio: "inherit" });
  for (const signal of PASSED) process.on(signal, () => child.kill(signal));
  child.on("exit", (status, signal) => {
    process.exitCode = status ?? 1;
    if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
  });
} catch (error) {
  console.error(`softlane: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 2;
}
