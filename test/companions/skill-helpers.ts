export const addSkill = (scene, name, front, body = "Body.") =>
  scene.write(`.agents/skills/${name}/SKILL.md`, `---\n${front}\n---\n${body}`);

export const systemPrompt = (scene) => scene.requests.at(-1).messages[0].content;
export const labelsOf = (outcome) => outcome.of("detail").map((event) => event.label);
