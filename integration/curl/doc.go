// Package curl runs lines from scripts with the real curl and with the rebound
// command in its place, and compares all that a script or a server can see, also
// when the server fails.
//
// The test builds the command from another module, which the test cache does
// not watch: run it with -count=1.
package curl
