import { createHash } from "node:crypto";

/** A name that changes whenever the content does. */
export const fingerprintOf = (content: Buffer | string): string => createHash("sha256").update(content).digest("hex");
