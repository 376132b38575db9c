// A tool that calls a web service: Open-Meteo, which needs no key. Its search turns the city's name into a place,
// and its forecast gets the weather there. If either fails the tool says so: a model given nothing will invent.

import { join } from "node:path";
import { type Agent, BUNDLED_SKILLS, describe, fields, setting } from "../../agent-loop-mini.ts";

// The service reports conditions as the World Meteorological Organization's codes, which come in groups.
const CONDITIONS = [
  { upTo: 0, name: "clear" },
  { upTo: 1, name: "mainly clear" },
  { upTo: 2, name: "partly cloudy" },
  { upTo: 3, name: "overcast" },
  { upTo: 48, name: "fog" },
  { upTo: 55, name: "drizzle" },
  { upTo: 57, name: "freezing drizzle" },
  { upTo: 65, name: "rain" },
  { upTo: 67, name: "freezing rain" },
  { upTo: 77, name: "snow" },
  { upTo: 82, name: "rain showers" },
  { upTo: 86, name: "snow showers" },
  { upTo: 99, name: "thunderstorm" },
];
const MEASURES = ["temperature_2m", "relative_humidity_2m", "wind_speed_10m", "weather_code"];
const SEARCH_URL = "https://geocoding-api.open-meteo.com/v1/search";
const FORECAST_URL = "https://api.open-meteo.com/v1/forecast";
const MAX_PLACES = 100; // the most that the service returns
const MAX_SUGGESTIONS = 5;

type Place = {
  name: string;
  latitude: number;
  longitude: number;
  admin1?: string; // the state or province
  admin2?: string; // the county
  country?: string;
  country_code?: string;
};
type Reply = { reason?: string; results?: Place[]; current?: Record<string, number> };

export default function (agent: Agent): void {
  agent.extensions.add(join(BUNDLED_SKILLS, "batch-weather")); // that skill waits for this tool, and is now on too
  agent.tools.set("weather", {
    description: "Get the current weather in a city.",
    parameters: fields({ city: { type: "string" } }),
    async execute({ city }: { city: string }, _run, signal) {
      const place = await findPlace(city, signal);
      const query = {
        latitude: String(place.latitude),
        longitude: String(place.longitude),
        timezone: "auto",
        current: MEASURES.join(),
      };
      const { current = {} } = await get(FORECAST_URL, query, signal);
      const missing = MEASURES.find((measure) => typeof current[measure] !== "number");
      if (missing) throw new Error(`Open-Meteo has no ${missing} for ${city}.`);
      return `${label(place)}: ${figures(current)} (Open-Meteo, ${current.time} local time)`;
    },
  });
}

// The service knows that TX is Texas, but it heeds only one area after the name. So for "Springfield, IL, USA" we ask
// about each area in turn, and take a place that lies in them all.
async function findPlace(city: string, signal: AbortSignal): Promise<Place> {
  const [name, ...areas] = city.split(",").map((part) => part.trim());
  const namesakes = await search(name, signal); // the best known come first
  const answers = new Map<string, Place[]>();
  for (const area of areas) {
    if (area) answers.set(area, await search(`${name}, ${area}`, signal));
  }

  // A small town may be missing from the namesakes, and turn up only with its area.
  const candidates = namesakes.concat(...answers.values());
  for (const place of candidates) {
    const fits = [...answers].every(([area, answer]) => isAmong(place, answer) || namesArea(place, area));
    if (fits) return place;
  }
  const others = namesakes.slice(0, MAX_SUGGESTIONS).map(label);
  const hint = others.length > 0 ? ` It has: ${others.join("; ")}.` : " Try the form: City, Region, Country.";
  throw new Error(`Open-Meteo knows no place "${city}".${hint}`);
}

async function search(name: string, signal: AbortSignal): Promise<Place[]> {
  const reply = await get(SEARCH_URL, { name, count: String(MAX_PLACES) }, signal);
  return reply.results ?? [];
}

function isAmong(place: Place, others: Place[]): boolean {
  return others.some((other) => other.latitude === place.latitude && other.longitude === place.longitude);
}

/** The service's answer is not enough: it knows no counties, and takes the IN of "Delhi, IN" for Indiana alone. */
function namesArea(place: Place, area: string): boolean {
  const names = [place.admin1, place.admin2, place.country, place.country_code];
  return names.some((name) => name?.toLowerCase() === area.toLowerCase());
}

async function get(address: string, query: Record<string, string>, signal: AbortSignal): Promise<Reply> {
  const { origin, pathname } = new URL(address);
  const url = new URL(pathname, setting("OPEN_METEO_URL") ?? origin);
  url.search = new URLSearchParams(query).toString();
  const response = await fetch(url, { signal }).catch((error) => {
    throw new Error(`Cannot reach Open-Meteo: ${describe(error)}`);
  });
  const reply = (await response.json().catch(() => undefined)) as Reply | undefined;
  if (response.ok && reply) return reply;
  throw new Error(`Open-Meteo answered HTTP ${response.status}: ${reply?.reason ?? "not JSON"}`);
}

function label(place: Place): string {
  return [place.name, place.admin1, place.country].filter(Boolean).join(", ");
}

function figures(current: Record<string, number>): string {
  const [celsius, humidity, wind, code] = MEASURES.map((measure) => current[measure]);
  const group = CONDITIONS.find(({ upTo }) => code <= upTo);
  const sky = group?.name ?? `WMO code ${code}`;
  return `${celsius} °C, ${sky}, humidity ${humidity}%, wind ${wind} km/h`;
}
