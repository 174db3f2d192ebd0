package test

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rebound/rebound"
)

var regions = []string{"https://eu.test/v1", "https://us.test/api/v1/", "https://ap.test:8443"}

// A fleet is a Base with a step for each host. It notes where requests went.
type fleet struct {
	steps map[string]step // a host with none answers 200
	mu    sync.Mutex
	got   []*http.Request
}

func (f *fleet) RoundTrip(req *http.Request) (*http.Response, error) {
	f.mu.Lock()
	f.got = append(f.got, req)
	f.mu.Unlock()
	if next := f.steps[req.URL.Host[:2]]; next != nil {
		return next(req)
	}
	return answer(200)(req)
}

// called returns the start of each host's name, since it was last asked.
func (f *fleet) called() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var names []string
	for _, req := range f.got {
		names = append(names, req.URL.Host[:2])
	}
	f.got = nil
	return strings.Join(names, " ")
}

func overRegions(p rebound.Policy, steps map[string]step) (*rig, *fleet) {
	f := &fleet{steps: steps}
	p.Endpoints, p.Jitter = regions, noJitter
	return newRig(f, p), f
}

func TestEndpointsRewrite(t *testing.T) {
	for asked, want := range map[string]string{
		"https://eu.test/v1":                         "https://us.test/api/v1",
		"https://EU.test:443/v1/":                    "https://us.test/api/v1/",
		"https://eu.test/v1/a%2Fb/%e2%82%ac?q=%20&x": "https://us.test/api/v1/a%2Fb/%e2%82%ac?q=%20&x",
		"https://eu.test/v1//evil.test/@x":           "https://us.test/api/v1//evil.test/@x",
		"https://eu.test/v1/a.b/...":                 "https://us.test/api/v1/a.b/...",
		"https://ap.test:8443/x":                     "https://eu.test/v1/x",

		"https://eu.test/v10":           "",
		"https://eu.test/v1%2Fx":        "",
		"https://eu.test/":              "",
		"http://eu.test/v1/x":           "",
		"https://eu.test:444/v1/x":      "",
		"https://eu.test.evil.test/v1":  "",
		"https://eu.test/v1/../admin":   "",
		"https://eu.test/v1/%2e%2E/x":   "",
		"https://eu.test/v1/..%2Fadmin": "",
		"https://eu.test/v1/..;/admin":  "",
		"https://eu.test/v1/..%5Cadmin": "",
	} {
		bubble(t, asked, func(t *testing.T) {
			req := get(t, asked)
			r, f := overRegions(rebound.Policy{MaxAttempts: 2}, map[string]step{req.URL.Host[:2]: answer(503)})
			fetch(r, req)
			equal(t, "first attempt", f.got[0].URL.String(), asked)
			equal(t, "second attempt", f.got[1].URL.String(), cmp.Or(want, asked))
			equal(t, "Host", f.got[1].Host, f.got[1].URL.Host)
			equal(t, "the caller's URL", req.URL.String(), asked)
		})
	}
	bubble(t, "a Host of the caller's stays", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{}, map[string]step{"eu": answer(503)})
		req := get(t, "https://eu.test/v1/x")
		req.Host = "virtual.test"
		fetch(r, req).want(t, 200)
		equal(t, "Host", f.got[1].Host, "virtual.test")
	})
}

func FuzzEndpointsStayInTheList(f *testing.F) {
	for _, rest := range []string{"/x", "//evil.test", "/@evil.test", "/%2f%2fevil.test", "/\\evil.test", "/../..", "/a%zz", "/é?x#y", "@evil.test"} {
		f.Add(rest, rest)
	}
	f.Fuzz(func(t *testing.T, rest, location string) {
		req, err := http.NewRequest(http.MethodGet, "https://eu.test/v1"+rest, nil)
		if err != nil || req.URL.Host != "eu.test" {
			return
		}
		r, fleet := overRegions(rebound.Policy{MaxAttempts: 3, BaseDelay: 1}, map[string]step{
			"eu": answer(503), "us": answer(503), "ap": answer(302, "Location", location),
		})
		resp, err := r.RoundTrip(req)
		equal(t, "error", err, nil)
		defer resp.Body.Close()
		for _, sent := range fleet.got {
			// What goes on the wire must lie under an entry, with the rest as it was.
			wire := "https://" + sent.Host + sent.URL.RequestURI()
			if !slices.ContainsFunc(regions, func(entry string) bool {
				return strings.TrimSuffix(wire, "/") == strings.TrimSuffix(strings.TrimSuffix(entry, "/")+req.URL.RequestURI()[len("/v1"):], "/") ||
					sent.URL.Path == "" && sent.Host == "ap.test:8443"
			}) {
				t.Fatalf("%s was sent as %s", req.URL, wire)
			}
		}
		meant, err := fleet.got[len(fleet.got)-1].URL.Parse(location)
		if given, givenErr := resp.Location(); err == nil && givenErr == nil && given.Host != "eu.test" {
			equal(t, "the host of a redirect", given.Host, meant.Host)
		}
	})
}

func TestLocationIsInTheCallersTerms(t *testing.T) {
	for written, want := range map[string]string{
		"next?page=2":                 "https://eu.test/v1/items/next?page=2",
		"/api/v1/a%2Fb#top":           "https://eu.test/v1/a%2Fb#top",
		"https://us.test/api/v1/done": "https://eu.test/v1/done",
		"/login":                      "https://us.test/login",
		"https://cdn.test/x":          "https://cdn.test/x",
	} {
		r, _ := overRegions(rebound.Policy{}, map[string]step{"eu": fail(errRefused), "us": answer(302, "Location", written)})
		req := get(t, "https://user:password@eu.test/v1/items/1")
		resp, err := r.RoundTrip(req)
		equal(t, "error", err, nil)
		resp.Body.Close()
		equal(t, "Location", resp.Header.Get("Location"), want)
		equal(t, "Response.Request", resp.Request, req)
	}
}

func TestFailoverOrder(t *testing.T) {
	const url = "https://eu.test/v1/x"
	bubble(t, "own first, at once within a round, with backoff between rounds", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{MaxAttempts: 7}, map[string]step{"eu": answer(503), "us": answer(502), "ap": fail(errRefused)})
		equal(t, "time", fetch(r, get(t, "https://us.test/api/v1/x")).want(t, 502).took, 3*sec)
		equal(t, "order", f.called(), "us eu ap us eu ap us")
		equal(t, "Event.Endpoint", r.retries[0].Endpoint+" "+r.retries[1].Endpoint, regions[1]+" "+regions[0])
		r.wantGiveUp(t, rebound.ReasonAttempts)
	})
	bubble(t, "a stalled error page delays nothing", func(t *testing.T) {
		page := new(counted)
		r, _ := overRegions(rebound.Policy{}, map[string]step{"eu": func(req *http.Request) (*http.Response, error) {
			page.Reader = stalled(req.Context())
			return response(503, page), nil
		}})
		equal(t, "time", fetch(r, get(t, url)).want(t, 200).took, 0)
		equal(t, "closes", page.closes.Load(), 1)
	})
	bubble(t, "a hint puts its endpoint last for every call, until it is over", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{}, map[string]step{"eu": play(answer(429, "Retry-After", "60"), answer(200)).RoundTrip})
		equal(t, "time", fetch(r, get(t, url)).want(t, 200).took, 0)
		time.Sleep(59 * sec)
		fetch(r, get(t, url))
		time.Sleep(sec)
		fetch(r, get(t, url))
		equal(t, "order", f.called(), "eu us us eu")
	})
	bubble(t, "when all give hints, the shortest is waited for", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{}, map[string]step{
			"eu": answer(429, "Retry-After", "60"), "ap": answer(429, "Retry-After", "30"),
			"us": play(answer(429, "Retry-After", "10"), answer(200)).RoundTrip,
		})
		equal(t, "time", fetch(r, get(t, url)).want(t, 200).took, 10*sec)
		equal(t, "order", f.called(), "eu us ap us")
	})
	bubble(t, "a spent quota sends others on, under a Limiter", func(t *testing.T) {
		r, f := overRegions(rebound.Policy{Limiter: new(rebound.Limiter)}, map[string]step{
			"eu": answer(200, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "60"),
		})
		fetch(r, get(t, url))
		equal(t, "time", fetch(r, get(t, url)).took, 0)
		equal(t, "order", f.called(), "eu us")
	})
	for name, c := range map[string]struct {
		first step
		want  string
	}{
		"was refused":         {traced(false, fail(errRefused)), "eu us"},
		"got 503":             {answer(503), "eu us"},
		"got 502":             {answer(502), "eu"},
		"lost its connection": {traced(true, fail(errReset)), "eu"},
		"timed out":           {traced(true, hang), "eu"},
	} {
		bubble(t, "a plain POST that "+name, func(t *testing.T) {
			r, f := overRegions(rebound.Policy{Hedge: true}, map[string]step{"eu": c.first})
			fetch(r, request(t.Context(), "POST", url, strings.NewReader("data")))
			equal(t, "order", f.called(), c.want)
		})
	}
}

func TestDownloadResumesWhereItBegan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := func(*http.Request) (*http.Response, error) {
			return response(200, io.MultiReader(strings.NewReader("first "), iotest.ErrReader(errReset))), nil
		}
		r, f := overRegions(rebound.Policy{}, map[string]step{
			"eu": answer(503), "us": play(broken, answer(503)).RoundTrip, "ap": answerWith(200, strings.NewReader("first second")),
		})
		fetch(r, get(t, "https://eu.test/v1/file")).wantBody(t, "first second")
		equal(t, "order", f.called(), "eu us us eu ap")
	})
}

// Each endpoint has its own bytes under the same ETag, and breaks or fails at random.
func TestETagVouchesOnlyAtItsEndpoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file := rapid.StringOfN(rapid.RuneFrom([]rune("aaab")), 8, 8, -1)
		files := map[string]string{"eu": file.Draw(t, "eu"), "us": file.Draw(t, "us"), "ap": file.Draw(t, "ap")}
		if rapid.Bool().Draw(t, "all alike") {
			files["us"], files["ap"] = files["eu"], files["eu"]
		}
		cuts := rapid.SliceOfN(rapid.IntRange(-4, 7), 1, 6).Draw(t, "bytes before each break, or a 503")
		rapid.SyncTest(t, func(t *rapid.T) {
			base := step(func(req *http.Request) (*http.Response, error) {
				w := httptest.NewRecorder()
				w.Header().Set("ETag", `"a"`)
				http.ServeContent(w, req, "", time.Time{}, strings.NewReader(files[req.URL.Host[:2]]))
				resp := w.Result()
				if len(cuts) > 0 {
					cut := cuts[0]
					if cuts = cuts[1:]; cut < 0 {
						return answer(503)(req)
					}
					resp.Body = io.NopCloser(io.MultiReader(io.LimitReader(resp.Body, int64(cut)), iotest.ErrReader(errReset)))
				}
				return resp, nil
			})
			got := fetch(newRig(base, rebound.Policy{Endpoints: regions, MaxAttempts: 8}), request(t.Context(), "GET", regions[0], nil))
			whole := got.body == files["eu"] || got.body == files["us"] || got.body == files["ap"]
			if alike := files["eu"] == files["us"] && files["us"] == files["ap"]; got.err == nil && !whole || got.err != nil && alike {
				t.Fatalf("got %+v", got)
			}
		})
	})
}

func TestInvalidEndpoints(t *testing.T) {
	for entry, want := range map[string]string{
		"b.test/v1":                "not an absolute URL",
		"":                         "not an absolute URL",
		"https://u:SECRET@b.test%": "not an absolute URL",
		"http://b.test":            "mixes http and https",
		"https://u:SECRET@b.test":  "a password",
		"https://b.test/?k=SECRET": "a query",
		"https://b.test/v1/..":     "has . or ..",
	} {
		err := rebound.Policy{Endpoints: []string{"https://a.test", entry}}.Validate()
		wantText(t, err, "Policy.Endpoints: entry 2")
		wantText(t, err, want)
		equal(t, "has the secret", strings.Contains(err.Error(), "SECRET"), false)
	}
}
