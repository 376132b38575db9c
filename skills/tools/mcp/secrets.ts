// A server may repeat its token in an error or a result, so an entry's secrets are masked as our own keys are. Not
// every ${VARIABLE} is one: with the value of ${HOME} masked, the model could read no path. So we go by name and place.

import { existsSync } from "node:fs";
import { type Entry, fill, variablesIn } from "./config.ts";

const SECRET_NAME = /key(?![a-z])|token|secret|passw|credential|authorization|(pass|auth|_pat|dsn)\b/i;
const PUBLIC_HEADER = /^(accept|content-|user-agent|origin|referer)/i;
const FLAG = /^-[\w-]+$/;
const SCHEME = /^(Bearer|Basic|Token) +/i;
const PASSWORD_IN_URL = /:\/\/[^:/@\s]*:(?<password>[^/\s]+)@/;
const BARE_ORIGIN = /^https?:\/\/[^/?]+\/?$/;

export function secretsIn({ url, serverUrl, headers = {}, env = {}, args = [] }: Entry): string[] {
  const address = url ?? serverUrl;
  const found = address ? secretsInAddress(address) : [];
  for (const [name, value] of Object.entries(headers)) {
    found.push(...secretsInText(String(value), !PUBLIC_HEADER.test(name)));
  }
  for (const [name, value] of Object.entries(env)) {
    found.push(...secretsInText(String(value), SECRET_NAME.test(name)));
  }
  for (const [at, arg] of args.entries()) {
    const before = args[at - 1] ?? "";
    found.push(...secretsInText(arg, FLAG.test(before) && SECRET_NAME.test(before)));
  }
  // Where a key file or a server lies is no secret.
  const secrets = found.filter((value) => !existsSync(value) && !BARE_ORIGIN.test(value));
  return [...new Set(secrets.flatMap(spellings))];
}

/** Some services put the token in the address: in its query, or in its path. */
function secretsInAddress(written: string): string[] {
  const { pathname, searchParams } = new URL(fill(written));
  const secrets = valuesOfVariables(written);
  if (secrets.some((value) => value.includes(pathname))) secrets.push(pathname);
  for (const [name, value] of searchParams) {
    if (SECRET_NAME.test(name)) secrets.push(value);
  }
  return secrets;
}

/** Even in a place for no secret, a text may show that it has one: "${SHOP_TOKEN}", "postgres://me:PASSWORD@host". */
function secretsInText(written: string, isSecretPlace: boolean): string[] {
  const whole = fill(written);
  const secrets = isSecretPlace ? [whole] : [];
  if (isSecretPlace || SECRET_NAME.test(written)) secrets.push(...valuesOfVariables(written));
  const password = PASSWORD_IN_URL.exec(whole)?.groups?.password;
  if (password) secrets.push(password);
  return secrets;
}

const valuesOfVariables = (written: string): string[] => variablesIn(written).map(fill);

/** A token may come back without its "Bearer", inside JSON, or inside an address. */
function spellings(secret: string): string[] {
  const token = secret.trim().replace(SCHEME, "");
  return [token, JSON.stringify(token).slice(1, -1), encodeURIComponent(token)];
}
