# The Node client. These need Node.js 20 or later, and npm.

.PHONY: node-modules node-test node-lint node-pack

NODE_MODULES := client/node/node_modules/.package-lock.json

$(NODE_MODULES): client/node/package-lock.json
	cd client/node && npm ci --loglevel=error

node-modules: $(NODE_MODULES)

node-test: all $(NODE_MODULES) ## Test the Node client and its tarball
	cd client/node && npm test

node-lint: $(NODE_MODULES) ## Run eslint and prettier on the Node client
	cd client/node && npm run lint

node-pack: $(NODE_MODULES) ## Make the Node client's tarball in build/
	mkdir -p build && cd client/node && npm pack --pack-destination ../../build
