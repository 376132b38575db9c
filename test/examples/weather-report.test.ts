import { expect, test } from "bun:test";
import { listen, setEnv, stage } from "../helpers.ts";

const FRANCE = { country: "France", country_code: "FR" };
const INDIA = { country: "India", country_code: "IN" };
const USA = { country: "United States", country_code: "US" };
const PLACES = [
  { name: "Paris", latitude: 48.85, longitude: 2.35, ...FRANCE },
  { name: "Paris", latitude: 33.66, longitude: -95.56, admin1: "Texas", ...USA },
  { name: "Austin", latitude: 30.27, longitude: -97.74, admin1: "Texas", ...USA },
  { name: "Austin", latitude: 43.67, longitude: -92.97, admin1: "Minnesota", admin2: "Mower", ...USA },
  { name: "Springfield", latitude: 37.22, longitude: -93.3, admin1: "Missouri", ...USA },
  { name: "Springfield", latitude: 39.8, longitude: -89.64, admin1: "Illinois", ...USA },
  { name: "Delhi", latitude: 28.65, longitude: 77.23, ...INDIA },
  { name: "Delhi", latitude: 40, longitude: -86, admin1: "Indiana", ...USA },
  ...Array.from({ length: 100 }, (_, latitude) => ({ name: "Franklin", latitude, longitude: 0, ...USA })),
  { name: "Franklin", latitude: 31.03, longitude: -96.49, admin1: "Texas", ...USA },
];
const ABBREVIATIONS = { tx: "texas", mn: "minnesota", il: "illinois", in: "indiana", usa: "united states" };
const CURRENT = {
  time: "2026-03-14T09:15",
  temperature_2m: 0,
  relative_humidity_2m: 81,
  wind_speed_10m: 9.4,
  weather_code: 73,
};

/** As the service searches: one area counts, an abbreviation beats a country's code, and the limit comes last. */
function search({ name: query, count }) {
  const [name, written] = query.toLowerCase().split(/, */);
  const area = ABBREVIATIONS[written] ?? written;
  const areasOf = (place) => [place.admin1, place.country, place.country_code].map((text) => text?.toLowerCase());
  const namesakes = PLACES.filter((place) => place.name.toLowerCase() === name);
  const results = namesakes.filter((place) => !area || areasOf(place).includes(area)).slice(0, count);
  return results.length > 0 ? { results } : {};
}

/** Asks a stand-in that answers in the shapes that Open-Meteo documents. */
async function weather(city, forecast = [200, { current: CURRENT }], otherArgs = {}) {
  const asked = [];
  const url = await listen((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://stand-in");
    asked.push({ pathname, ...Object.fromEntries(searchParams) });
    const [status, body] = pathname === "/v1/search" ? [200, search(asked.at(-1))] : forecast;
    response.writeHead(status).end(JSON.stringify(body));
  });
  setEnv({ OPEN_METEO_URL: url });
  const [result] = await (await stage()).results([["weather", { city, ...otherArgs }]], { use: ["weather-report"] });
  return { ...result, asked };
}

test("the figures are the service's, for the place that was meant", async () => {
  const { output, asked } = await weather("Paris, texas");
  expect(output).toStartWith("Paris, Texas, United States: 0 °C, snow, humidity 81%, wind 9.4 km/h");
  expect(asked.at(-1)).toMatchObject({
    pathname: "/v1/forecast",
    latitude: "33.66",
    longitude: "-95.56",
    timezone: "auto",
  });
});

test.each([
  ["Austin, TX", "Austin, Texas, United States"],
  ["Austin,MN,", "Austin, Minnesota, United States"],
  ["Austin, Mower", "Austin, Minnesota, United States"],
  ["Paris, France", "Paris, France"],
  ["Springfield, Illinois, US", "Springfield, Illinois, United States"],
  ["Springfield, USA, IL", "Springfield, Illinois, United States"],
  ["Delhi, IN", "Delhi, India"],
  ["Delhi, IN, US", "Delhi, Indiana, United States"],
  ["Franklin, TX", "Franklin, Texas, United States"],
])("%s is %s", async (city, place) => {
  expect((await weather(city)).output).toStartWith(`${place}: `);
});

test("an argument that the tool does not take is refused by name", async () => {
  const result = await weather("Paris", undefined, { country: "US" });
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("country"), asked: [] });
});

test.each([
  ["Atlantis & Co", undefined, 'no place "Atlantis & Co"'],
  ["Paris, TX, France", undefined, "It has: Paris, France"],
  ["Paris, Peru", undefined, "It has: Paris, France"],
  ["Paris", [400, { error: true, reason: "Bad latitude" }], "Bad latitude"],
  ["Paris", [200, { current: { ...CURRENT, temperature_2m: null } }], "no temperature_2m"],
])("%s with %j is an error, not a guess", async (city, forecast, message) => {
  expect(await weather(city, forecast)).toMatchObject({ ok: false, output: expect.stringContaining(message) });
});
