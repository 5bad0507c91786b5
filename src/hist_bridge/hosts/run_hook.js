// Written by `hist-bridge install`. This agent has no command hooks, so this script runs hist-bridge's.
import { execFile } from "node:child_process"

const [PROGRAM, ...ARGUMENTS] = $command
const OPTIONS = { timeout: $milliseconds, windowsHide: true }

// Gives the hook's reply, which is empty if it is silent or fails.
function runHook(sessionId, folder) {
  return new Promise((resolve) => {
    const hook = execFile(PROGRAM, ARGUMENTS, OPTIONS, (_, output) => resolve(output))
    hook.stdin.on("error", () => {})
    hook.stdin.end(JSON.stringify({ session_id: sessionId, cwd: folder }))
  })
    .then(JSON.parse)
    .catch(() => ({}))
}
