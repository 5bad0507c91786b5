const replies = new Map()

// OpenCode asks before every request to the model.
async function notice(sessionID, directory) {
  if (!sessionID) return undefined
  if (!replies.has(sessionID)) replies.set(sessionID, runHook(sessionID, directory))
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
