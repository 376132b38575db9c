// A tool that calls a web service: Open-Meteo, which needs no key. One request turns the city's name into a place,
// and a second gets the weather there. If either fails the tool says so, since a model given nothing will invent.

import { type Agent, describe } from "../../agent-loop-mini.ts";

// The service reports conditions as WMO codes. Each entry is the highest code of a group.
const CONDITIONS: [number, string][] = [
  [0, "clear"],
  [1, "mainly clear"],
  [2, "partly cloudy"],
  [3, "overcast"],
  [48, "fog"],
  [55, "drizzle"],
  [57, "freezing drizzle"],
  [65, "rain"],
  [67, "freezing rain"],
  [77, "snow"],
  [82, "rain showers"],
  [86, "snow showers"],
  [99, "thunderstorm"],
];
const MEASURES = ["temperature_2m", "relative_humidity_2m", "wind_speed_10m", "weather_code"];

type Place = { name: string; latitude: number; longitude: number; admin1?: string; country?: string };
type Reply = { reason?: string; results?: (Place & { country_code?: string })[]; current?: Record<string, number> };

async function get(address: string, query: Record<string, string>, signal: AbortSignal): Promise<Reply> {
  const url = new URL(address);
  const response = await fetch(
    new URL(`${url.pathname}?${new URLSearchParams(query)}`, process.env.OPEN_METEO_URL || url),
    {
      signal,
    },
  ).catch((error) => Promise.reject(new Error(`Cannot reach Open-Meteo: ${describe(error)}`)));
  const reply = (await response.json().catch(() => undefined)) as Reply | undefined;
  if (response.ok && reply) return reply;
  throw new Error(`Open-Meteo answered HTTP ${response.status}: ${reply?.reason ?? "not JSON"}`);
}

/** The service searches by name alone, so in "Paris, Texas" the rest is matched against its results. */
async function findPlace(city: string, signal: AbortSignal): Promise<Place> {
  const [name, ...regions] = city.split(",").map((part) => part.trim());
  const { results = [] } = await get("https://geocoding-api.open-meteo.com/v1/search", { name, count: "20" }, signal);
  const place = results.find(({ admin1, country, country_code }) => {
    const known = [admin1, country, country_code, ""].map((part) => part?.toLowerCase());
    return regions.every((region) => known.includes(region.toLowerCase()));
  });
  if (place) return place;
  const others = results.slice(0, 5).map(label).join("; ");
  throw new Error(`Open-Meteo knows no place "${city}".${others && ` It has: ${others}.`}`);
}

const label = (place: Place): string => [place.name, place.admin1, place.country].filter(Boolean).join(", ");

export default function (agent: Agent): void {
  agent.tools.set("weather", {
    description: "Get the current weather in a city.",
    parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    async execute({ city }: { city: string }, { signal }) {
      const place = await findPlace(city, signal);
      const where = { latitude: `${place.latitude}`, longitude: `${place.longitude}`, timezone: "auto" };
      const query = { ...where, current: MEASURES.join() };
      const { current } = await get("https://api.open-meteo.com/v1/forecast", query, signal);
      const [celsius, humidity, wind, code] = MEASURES.map((measure) => {
        if (typeof current?.[measure] !== "number") throw new Error(`Open-Meteo has no ${measure} for ${city}.`);
        return current[measure];
      });
      const sky = CONDITIONS.find(([highest]) => code <= highest)?.[1] ?? `WMO code ${code}`;
      const figures = `${celsius} °C, ${sky}, humidity ${humidity}%, wind ${wind} km/h`;
      return `${label(place)}: ${figures} (Open-Meteo, ${current?.time} local time)`;
    },
  });
}
