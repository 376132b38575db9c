// What the Office tests share.

import { openReader } from "../../skills/tools/office/inspect.ts";

/** All of a file's text at once. */
export const inspect = (bytes) => [...openReader(bytes).pieces].join("").trimEnd();
