// Package recipes is the code that docs/recipes.md shows or links to, one recipe
// to a file. Its tests run each recipe under the real library that it is for,
// against a loopback server, and fail if the manual's copy differs.
package recipes
