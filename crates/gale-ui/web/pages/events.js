// The timeline of the whole cluster.

import { fetchTimeline, timelineCard } from "../parts/timeline.js";
import { heading } from "../parts/widgets.js";

/** @returns {import("../core/types.js").Page} */
export const eventsPage = () => ({
  async load() {
    const timeline = await fetchTimeline();
    return () => [heading({ title: "Events", facts: ["Newest first"] }), timelineCard(timeline, true)];
  },
});
