// A card is named "GPU 1, RX 7900 XTX": few readers know theirs by its PCI address.

import type { Gpu } from "./api/types";

type Card = Pick<Gpu, "id" | "index" | "name">;

/** Without the maker and the brand, unless they are all that tells what it is, as in "Radeon 780M". */
export function modelName(name: string): string {
  return name.replace(/^(AMD|NVIDIA) /, "").replace(/^(Radeon|GeForce) (?=RX|RTX|GTX|AI|Pro)/i, "");
}

export function cardName({ index, name }: Card): string {
  return `GPU ${index}, ${modelName(name)}`;
}

/** "GPU 1 (RX 7900 XTX)", or the id of a card that is not among `cards`. */
export function cardInSentence(id: string, cards: Card[]): string {
  const card = cards.find((each) => each.id === id);
  return card ? `GPU ${card.index} (${modelName(card.name)})` : id;
}
