# The browser that the UI's tests drive, and the linters of all JavaScript in the repository.
JS_TOOLS := scripts/javascript/node_modules

.PHONY: browser lint-javascript

all-needs: browser
lint: lint-javascript

browser:
	$(call provide,command -v chromium && command -v chromedriver,chromium chromium-driver)

$(JS_TOOLS)/.stamp: scripts/javascript/package-lock.json
	$(call provide,command -v npm,npm)
	npm ci --prefix scripts/javascript --ignore-scripts --no-audit --no-fund
	touch $@

lint-javascript: $(JS_TOOLS)/.stamp
	$(JS_TOOLS)/.bin/prettier --print-width 120 --log-level warn --check crates/gale-ui/web scripts/javascript/*.js
	$(JS_TOOLS)/.bin/eslint --config scripts/javascript/eslint.config.js --max-warnings 0 $$(git ls-files '*.js' '*.mjs' '*.cjs')
	$(JS_TOOLS)/.bin/tsc --project scripts/javascript
