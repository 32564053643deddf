// On a page that `listen` or `sigwalk view` served: asks for other events and times, and follows new samples.
// Every address is the page's own with another query, so a proxy may add any prefix.

const LAST_CHOICES = ["10s", "30s", "1m", "5m", "15m", "1h"], DEFAULT_LAST = "5m", RECORDING_SECONDS = "10";
/** Making a page costs the host, so most of the time is spent resting. */
const SHORTEST_REST_MS = 1500, LONGEST_REST_MS = 30000, REST_FACTOR = 20;
const SLOW_REPLY_MS = 2000, FOLLOW_TIMEOUT_MS = 30000;
/** Back finds these without asking, since a recording cannot be asked for again. */
const MOST_KEPT_PAGES = 4;

/** @typedef {{page: Document, profile: Profile}} Loaded */

/** @param {number} ms */
function sleep(ms) {
	return new Promise(resume => setTimeout(resume, ms));
}

/** @param {Profile} profile */
function processOf({ tables: { sides: [side] } }) {
	return { pid: commentOf(side, "pid"), run: commentOf(side, "instance") };
}

class Live {
	/**
	 * @param {App} app
	 * @param {Document | null} page As it came, before anything was drawn; null if no server stands behind it.
	 */
	constructor(app, page) {
		this.app = app;
		this.page = page;
		/** Of what is shown. */
		this.query = new URLSearchParams(location.search);
		/** @type {Map<string, Loaded>} By query. */
		this.kept = new Map(page ? [[String(this.query), { page, profile: app.profile }]] : []);
		this.isFollowing = false;
		this.isLoading = false;
		/** Ends the requests for what was asked for before. */
		this.wanted = new AbortController();
		this.answered = Date.now();
		const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
		this.lastTripMs = navigation ? navigation.responseStart - navigation.requestStart : 0;
		this.overview = page && app.profile.tables.server.startsWith("view") ? new Overview(this) : null;

		byId("follow").hidden = byId("download-page").hidden = !page;
		byId("last").hidden = !page || Boolean(this.overview);
		if (!page)
			return;
		history.replaceState(String(this.query), "");
		onPick("event", () => this.pickEventOrTime());
		onPick("last", () => this.pickEventOrTime());
		byId("take-over").addEventListener("click", () => this.go(this.eventQuery(), { ...NO_TIMES, follow: "1" }));
		setInterval(() => this.drawAge(), 1000);
		this.fillMenus();
		if (this.overview)
			this.beginView(this.overview);
	}

	/** A copy of the document, if a server made it and it has not been saved since. */
	static keepPage() {
		const { server } = /** @type {Tables} */ (JSON.parse(byId("tables").textContent ?? ""));
		const isLive = server && location.protocol.startsWith("http") && document.documentElement.dataset.view === undefined;

		return isLive ? /** @type {Document} */ (document.cloneNode(true)) : null;
	}

	/** @param {string} text */
	say(text) {
		byId("live-note").textContent = text;
		byId("take-over").hidden = true;
	}

	drawAge() {
		const seconds = Math.floor((Date.now() - this.answered) / 1000);

		byId("age").textContent = this.app.view.follow ? `Updated ${seconds} s ago` : "";
	}

	/** It names the event that is shown. */
	eventQuery() {
		const name = this.query.get("event") ?? this.app.profile.event?.name;
		const isKnown = this.query.has("event") || this.app.profile.event?.isLive;

		return new URLSearchParams(name && isKnown ? { event: name } : {});
	}

	fillMenus() {
		const { query, overview, app: { profile: { tables: { events }, event: shown } } } = this;
		const offered = events.filter(event => event.isLive || event === shown || !overview);
		const own = query.has("seconds") ? `Recorded for ${query.get("seconds")} s` : query.has("from") && "The link's time";
		const last = query.get("last") ?? DEFAULT_LAST;

		controlById("event").replaceChildren(...offered.map(event => new Option(event.isLive || overview ? event.name
			: `${event.name} (off: record ${RECORDING_SECONDS} s)`, event.name, false, event === shown)));
		byId("event").hidden = offered.length < 2;
		controlById("last").replaceChildren(...own ? [new Option(own, "")] : [],
			...[...new Set([...LAST_CHOICES, last])].map(time => new Option(`Last ${time}`, time, false, !own && time === last)));
		controlById("last").disabled = !shown?.isLive;
		controlById("follow").disabled = query.has("seconds");
		overview?.fillMenus();
	}

	pickEventOrTime() {
		const { profile, view } = this.app, time = controlById("last").value;
		const event = profile.tables.events.find(({ name }) => name === controlById("event").value);
		const isNew = event !== profile.event, changes = isNew ? NO_EVENT_CHOICES : NO_TIMES;
		const keepsTime = this.overview || isNew && !this.query.has("seconds") && this.queryFor(view).has("from");
		const query = new URLSearchParams({ event: event?.name ?? "" });

		if (!this.overview && !event?.isLive) {
			query.set("seconds", RECORDING_SECONDS);
			this.go(query, { ...changes, ...NO_TIMES, follow: "" });
			return;
		}
		if (keepsTime)
			this.queryFor(view).forEach((value, key) => key !== "event" && key !== "type" && query.append(key, value));
		else
			query.set("last", time || DEFAULT_LAST);
		this.go(query, { ...changes, ...this.query.has("seconds") && NO_TIMES });
	}

	/**
	 * A view that names times gets a query that does, so that its link holds as the process goes on.
	 * @param {View} view
	 */
	queryFor(view) {
		const { profile: { extent } } = this.app, namesTimes = view.range || view.window || view.open;

		if (this.overview || !extent || this.query.has("seconds") || !namesTimes && !this.query.has("from"))
			return this.query;
		const query = this.eventQuery();
		query.set("from", this.query.get("from") ?? String(extent[0]));
		if (!view.follow)
			query.set("to", this.query.get("to") ?? String(extent[1]));
		return query;
	}

	/**
	 * Puts the view, and the query that gives its samples, in the address.
	 * @param {View} view
	 * @param {boolean} isStep Whether Back is to undo it.
	 */
	remember(view, isStep) {
		const address = new URL(location.href);

		if (this.page)
			address.search = String(this.queryFor(view));
		address.hash = fragmentOf(view);
		history[isStep ? "pushState" : "replaceState"](this.page && String(this.query), "",
			this.page ? address : fragmentOf(view));
	}

	/**
	 * Throws an Error whose message a person can read.
	 * @param {URLSearchParams} query
	 * @param {AbortSignal} signal
	 */
	async fetchText(query, signal) {
		// Not a relative address, which fetch refuses if the page's own has a password.
		const response = await fetch(`${location.origin}${location.pathname}?${query}`, { signal }).catch(() => {
			throw new Error("The server does not answer.");
		});
		const text = await response.text();

		if (response.ok)
			return text;
		throw new Error(response.headers.get("Content-Type")?.startsWith("text/plain") ? text.trim().slice(0, 300)
			: `The server does not answer: a proxy gives status ${response.status}.`);
	}

	/**
	 * @param {string} text
	 * @returns {Promise<Loaded>}
	 */
	static async parse(text) {
		const page = new DOMParser().parseFromString(text, "text/html");

		if (!page.getElementById("tables"))
			throw new Error("The reply is not sigwalk's; a proxy may want you to log in.");
		return { page, profile: (await Profile.loadAll(page))[0] };
	}

	/**
	 * @param {URLSearchParams} query
	 * @param {Loaded} loaded
	 * @param {View} view
	 */
	adopt(query, loaded, view) {
		this.query = query;
		this.page = loaded.page;
		this.answered = Date.now();
		this.kept.delete(String(query));
		this.kept.set(String(query), loaded);
		[...this.kept.keys()].slice(0, -MOST_KEPT_PAGES).forEach(key => this.kept.delete(key));
		this.app.source.read(loaded.page);
		this.app.replace([loaded.profile], view);
		this.fillMenus();
		this.drawAge();
		this.say("");
	}

	/**
	 * Loads other samples. On failure what is shown stays, with the reason beside it.
	 * @param {URLSearchParams} query
	 * @param {Partial<View>} changes
	 * @param {"step" | "in place" | "back"} how
	 */
	async go(query, changes, how = "step") {
		this.wanted.abort();
		const { signal } = this.wanted = new AbortController(), kept = how === "back" && this.kept.get(String(query));
		const event = this.app.profile.event?.name;

		this.isLoading = true;
		this.say(query.has("seconds") ? `Recording for ${query.get("seconds")} s…` : "Loading…");
		try {
			const loaded = kept || await Live.parse(await this.fetchText(query, signal));
			if (signal.aborted)
				return;
			this.adopt(query, loaded, { ...this.app.view, ...changes });
			if (how !== "back")
				this.remember(this.app.view, how === "step");
			if (this.overview && event !== loaded.profile.event?.name)
				await this.survey(this.overview, signal);
		} catch (error) {
			if (signal.aborted)
				return;
			this.fillMenus();
			this.say(/** @type {Error} */ (error).message);
		}
		this.isLoading = false;
	}

	/** After Back or Forward. False if the address is of the samples that are shown. */
	goToAddress() {
		if (!this.page || typeof history.state !== "string" || history.state === String(this.query))
			return false;
		this.go(new URLSearchParams(history.state), readFragment(), "back");
		return true;
	}

	/**
	 * @param {Overview} overview
	 * @param {AbortSignal} signal
	 */
	async survey(overview, signal) {
		const query = this.eventQuery();

		query.set("overview", "1");
		do
			overview.use(JSON.parse(await this.fetchText(query, signal)));
		while (overview.survey.pending);
	}

	/** @param {Overview} overview */
	async beginView(overview) {
		const isEmpty = this.app.profile.tables.server === "view at first";

		this.say(isEmpty ? "Loading…" : "");
		try {
			await this.survey(overview, new AbortController().signal);
		} catch (error) {
			this.say(/** @type {Error} */ (error).message);
			return;
		}
		if (!isEmpty || this.isLoading || String(this.query))
			return;
		const query = this.eventQuery(), [from, to] = overview.latest(FIRST_RANGE_MS);
		if (overview.survey.files)
			Object.entries({ from, to }).forEach(([key, time]) => query.set(key, String(time)));
		else
			query.set("all", "1");
		this.go(query, {}, "in place");
	}

	/** A refresh would end a drag, or close a menu. */
	get isBusy() {
		return this.isLoading || this.app.isPressed || Boolean(this.app.heat.anchor) ||
			Boolean(document.querySelector("select:focus:hover, select[data-is-browsed]"));
	}

	/** Runs for as long as the view says to follow. */
	async follow() {
		if (this.isFollowing || !this.page || this.query.has("seconds"))
			return;
		this.isFollowing = true;
		// The app may still be in its constructor.
		for (await sleep(0); this.app.view.follow && !this.query.has("seconds");)
			await sleep(document.hidden || this.isBusy ? SHORTEST_REST_MS : await this.refresh());
		this.isFollowing = false;
	}

	/**
	 * The query for the newest samples.
	 * @param {AbortSignal} signal
	 */
	async laterQuery(signal) {
		const { overview } = this, query = new URLSearchParams(this.queryFor(this.app.view)), range = overview?.rangeOf("");

		if (overview)
			await this.survey(overview, signal);
		if (overview && range) {
			const [from, to] = overview.latest(Math.max(range[1] - range[0], FIRST_RANGE_MS), overview.picked("only")?.lanes);
			query.set("from", String(this.app.view.range ? range[0] : from));
			query.set("to", String(to));
		}
		return query;
	}

	/** Returns how long to rest. One slow reply may be the network's doing, so the quicker of two counts. */
	async refresh() {
		const { app, wanted } = this, start = performance.now(), limit = new AbortController();
		const timers = [setTimeout(() => this.say("The server is slow to answer."), SLOW_REPLY_MS),
			setTimeout(() => limit.abort(), FOLLOW_TIMEOUT_MS)];
		const isWanted = () => app.view.follow && wanted === this.wanted;
		let cost = 0;

		try {
			const query = await this.laterQuery(limit.signal), text = await this.fetchText(query, limit.signal);
			cost = Math.min(this.lastTripMs, this.lastTripMs = performance.now() - start);
			timers.forEach(clearTimeout);

			const loaded = await Live.parse(text);
			while (this.isBusy && isWanted())
				await sleep(100);
			if (isWanted())
				this.takeLater(query, loaded);
		} catch (error) {
			if (isWanted())
				this.say(`No samples since ${app.clock.moment(this.answered, 11, 19)}; trying again. ` +
					/** @type {Error} */ (error).message);
		}
		timers.forEach(clearTimeout);
		return Math.min(Math.max(REST_FACTOR * cost, SHORTEST_REST_MS), LONGEST_REST_MS);
	}

	/**
	 * The samples of a process that has ended are nowhere else, so they stay until a person gives them up.
	 * @param {URLSearchParams} query
	 * @param {Loaded} loaded
	 */
	takeLater(query, loaded) {
		const { app } = this, [before, now] = [app.profile, loaded.profile].map(processOf);

		if (this.overview || before.run === now.run && before.pid === now.pid) {
			this.adopt(this.overview || this.query.has("from") ? query : this.query, loaded, app.view);
			this.remember(app.view, false);
			return;
		}
		app.change({ follow: "" });
		this.say(`Process ${before.pid} ended after ${app.clock.moment(this.answered, 11, 19)}, and process ${now.pid} ` +
			"has taken over. These are still the samples of the first.");
		byId("take-over").hidden = false;
	}

	/** The page with its samples and its view, to keep. */
	snapshot() {
		const root = /** @type {Document} */ (this.page).documentElement;

		root.dataset.view = fragmentOf({ ...this.app.view, follow: "" });
		return new Blob([`<!doctype html>\n${root.outerHTML}`], { type: "text/html" });
	}
}
