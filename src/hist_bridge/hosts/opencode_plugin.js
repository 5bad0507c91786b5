// Written by `hist-bridge install`. OpenCode has no command hooks, so this runs hist-bridge's for each new session.
import { execFile } from "node:child_process"

const [PROGRAM, ...ARGUMENTS] = $command
const replies = new Map()

function run(sessionID, directory) {
  return new Promise((resolve) => {
    const hook = execFile(PROGRAM, ARGUMENTS, { timeout: $milliseconds, windowsHide: true }, (_, output) => resolve(output))
    hook.stdin.on("error", () => {})
    hook.stdin.end(JSON.stringify({ session_id: sessionID, cwd: directory }))
  })
    .then(JSON.parse)
    .catch(() => ({}))
}

// OpenCode asks before every request to the model.
async function notice(sessionID, directory) {
  if (!sessionID) return undefined
  if (!replies.has(sessionID)) replies.set(sessionID, run(sessionID, directory))
  return (await replies.get(sessionID)).hookSpecificOutput?.additionalContext
}

export default {
  id: "hist-bridge",

  // OpenCode 1
  async server({ directory }) {
    return {
      async "experimental.chat.system.transform"({ sessionID }, { system }) {
        const text = await notice(sessionID, directory)
        if (text) system.push(text)
      },
    }
  },

  // OpenCode 2
  async setup(context) {
    await context.session?.hook("context", async ({ sessionID, system }) => {
      const text = await notice(sessionID, context.location.directory)
      if (text) system.push({ type: "text", text })
    })
  },
}
