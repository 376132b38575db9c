// Which IP addresses are on the public internet, and which lead into this machine or its own network.

import { BlockList, isIP } from "node:net";

function rangesOf(family: "ipv4" | "ipv6", ranges: string[]): BlockList {
  const list = new BlockList();
  for (const range of ranges) {
    const [start, bits] = range.split("/");
    list.addSubnet(start, Number(bits), family);
  }
  return list;
}

const SPECIAL_V4 = rangesOf("ipv4", [
  "0.0.0.0/8", // this network
  "10.0.0.0/8", // private
  "100.64.0.0/10", // shared among a provider's customers
  "127.0.0.0/8", // loopback
  "169.254.0.0/16", // link-local, where a cloud machine finds its credentials
  "172.16.0.0/12", // private
  "192.0.0.0/24", // kept for protocols
  "192.0.2.0/24", // examples
  "192.88.99.0/24", // relays to IPv6
  "192.168.0.0/16", // private
  "198.18.0.0/15", // benchmarks
  "198.51.100.0/24", // examples
  "203.0.113.0/24", // examples
  "224.0.0.0/3", // multicast and reserved
]);

// IPv6 is easier the other way round: one range is public, less a few parts of it.
const GLOBAL_V6 = rangesOf("ipv6", ["2000::/3"]);
const SPECIAL_V6 = rangesOf("ipv6", [
  "2001::/23", // kept for protocols, a tunnel to IPv4 among them
  "2001:db8::/32", // examples
  "2002::/16", // a tunnel to IPv4
  "3fff::/20", // examples
]);

export function isPublic(address: string): boolean {
  const version = isIP(address);
  if (version === 4) return !SPECIAL_V4.check(address, "ipv4");
  if (version === 6) return GLOBAL_V6.check(address, "ipv6") && !SPECIAL_V6.check(address, "ipv6");
  return false;
}
