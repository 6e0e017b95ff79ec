// Apart from the schemas, which the relay does not load.

export const MAX_FRAME_CHARACTERS = 500_000;
export const MAX_CONVERSATION_ENTRIES = 300;
export const MAX_ENTRY_CHARACTERS = 8000;
export const MAX_KEYS_CHARACTERS = 4096;
