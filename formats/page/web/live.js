// On a page that a running process served: picks the event and the time, and follows new samples.
// Every address is the page's own with another query, so a proxy may add any prefix.

const LAST_CHOICES = ["10s", "30s", "1m", "5m", "15m", "1h"], DEFAULT_LAST = "5m", RECORDING_SECONDS = "10";
/** Making a page costs the host, so most of the time is spent resting. */
const SHORTEST_REST_MS = 1500, REST_FACTOR = 20;

class Live {
	/**
	 * @param {App} app
	 * @param {Document | null} page As it came, before anything was drawn; null if it is not live.
	 */
	constructor(app, page) {
		this.app = app;
		this.page = page;
		this.query = new URLSearchParams(location.search);
		this.isFollowing = false;
		byId("live").hidden = byId("download-page").hidden = !page;
		if (page)
			this.fillMenus();
	}

	/** A copy of the document, if a server made it and it has not been saved since. */
	static keepPage() {
		const { events } = /** @type {Tables} */ (JSON.parse(byId("tables").textContent ?? ""));
		const isLive = events.some(event => event.isLive) && location.protocol.startsWith("http") &&
			document.documentElement.dataset.view === undefined;

		return isLive ? /** @type {Document} */ (document.cloneNode(true)) : null;
	}

	fillMenus() {
		const { query, app: { profile: { tables: { events }, event: shown } } } = this;
		const seconds = query.get("seconds"), last = query.get("last") ?? DEFAULT_LAST;
		const open = () => {
			const event = events.find(({ name }) => name === controlById("event").value);
			const time = controlById("last").value, isNew = event !== shown;
			const next = new URLSearchParams({
				event: event?.name ?? "",
				...event?.isLive && (time || isNew) ? { last: time || DEFAULT_LAST } : { seconds: RECORDING_SECONDS },
			});
			byId("live-note").textContent = next.has("seconds") ? `Recording for ${RECORDING_SECONDS} s…` : "";
			const view = { ...this.app.view, window: "", ...isNew && { type: "", zoom: "", label: "" } };
			location.assign(`?${next}${fragmentOf(view)}`);
		};

		controlById("event").append(...events.map(({ name, isLive, isShown }) => new Option(
			isLive ? name : `${name} (off: record ${RECORDING_SECONDS} s)`, name, false, Boolean(isShown))));
		controlById("last").append(...seconds ? [new Option(`Recorded for ${seconds} s`, "")] : [],
			...[...new Set([...LAST_CHOICES, last])].map(time =>
				new Option(`Last ${time}`, time, false, !seconds && time === last)));
		controlById("last").disabled = !shown?.isLive;
		controlById("follow").disabled = Boolean(seconds);
		["event", "last"].forEach(id => byId(id).addEventListener("change", open));
	}

	/** Runs for as long as the view says to follow. */
	async follow() {
		if (this.isFollowing || !this.page || this.query.has("seconds"))
			return;
		this.isFollowing = true;
		for (let rest = 0; this.app.view.follow; await new Promise(resume => setTimeout(resume, rest))) {
			const isBusy = document.hidden || this.app.heat.anchor || document.activeElement?.matches("select:hover");
			rest = Math.max(isBusy ? 0 : REST_FACTOR * await this.refresh(), SHORTEST_REST_MS);
		}
		this.isFollowing = false;
	}

	/** Returns how long the server took. */
	async refresh() {
		const start = performance.now();

		try {
			// Not a relative address, which fetch refuses if the page's own has a password.
			const response = await fetch(location.origin + location.pathname + location.search);
			const taken = performance.now() - start, text = await response.text();
			if (!response.ok)
				throw new Error(text.slice(0, 200));

			const page = new DOMParser().parseFromString(text, "text/html"), profile = await Profile.load(page);
			byId("live-note").textContent = "";
			if (this.app.view.follow) {
				this.page = page;
				this.app.replace(profile);
			}
			return taken;
		} catch (error) {
			const reason = error instanceof Error ? error.message : error;
			byId("live-note").textContent = `No new samples; trying again. ${reason}`;
			return 0;
		}
	}

	/** The page with its samples and its view, to keep. */
	snapshot() {
		const root = /** @type {Document} */ (this.page).documentElement;

		root.dataset.view = fragmentOf({ ...this.app.view, follow: "" });
		return new Blob([`<!doctype html>\n${root.outerHTML}`], { type: "text/html" });
	}
}
