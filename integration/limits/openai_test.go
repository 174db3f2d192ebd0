package limits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/rebound/rebound"
)

const (
	prompts         = 1500
	tokensPerPrompt = 100
)

// A bucket holds a minute's allowance of requests or tokens, and refills evenly.
type bucket struct {
	unit      string
	perMinute float64
	cost      float64 // of one prompt

	used float64
	at   time.Time
}

func (b *bucket) timeFor(amount float64) time.Duration {
	return time.Duration(math.Ceil(amount/b.perMinute*60_000)) * time.Millisecond
}

// wait returns how long it is until b can pay for a prompt.
func (b *bucket) wait() time.Duration {
	b.used, b.at = max(b.used-time.Since(b.at).Minutes()*b.perMinute, 0), time.Now()
	return b.timeFor(b.used + b.cost - b.perMinute)
}

// report gives the time until b is full again as its reset.
func (b *bucket) report(h http.Header) {
	h.Set("x-ratelimit-limit-"+b.unit, strconv.Itoa(int(b.perMinute)))
	h.Set("x-ratelimit-remaining-"+b.unit, strconv.Itoa(int(b.perMinute-b.used)))
	h.Set("x-ratelimit-reset-"+b.unit, b.timeFor(b.used).String())
}

// chatAPI echoes each prompt that both of its limits allow.
func chatAPI(requestsPerMinute, tokensPerMinute float64) *api {
	requests := &bucket{unit: "requests", perMinute: requestsPerMinute, cost: 1}
	tokens := &bucket{unit: "tokens", perMinute: tokensPerMinute, cost: tokensPerPrompt}
	return newAPI(func(w http.ResponseWriter, body []byte) (string, bool) {
		var chat struct{ Messages [1]struct{ Content string } }
		wait := max(requests.wait(), tokens.wait())
		ok := wait <= 0 && json.Unmarshal(body, &chat) == nil
		for _, b := range []*bucket{requests, tokens} {
			if ok {
				b.used += b.cost
			}
			b.report(w.Header())
		}
		if !ok {
			w.Header().Set("retry-after-ms", strconv.FormatInt(wait.Milliseconds(), 10))
			w.WriteHeader(http.StatusTooManyRequests)
			fmt.Fprint(w, `{"error":{"message":"slow down","code":"rate_limit_exceeded"}}`)
			return "", false
		}
		fmt.Fprintf(w, `{"choices":[{"message":{"role":"assistant","content":%q}}]}`, chat.Messages[0].Content)
		return chat.Messages[0].Content, true
	})
}

func completePrompts(t *testing.T, a *api, limiter *rebound.Limiter) result {
	// The one service, since openai.NewClient would also read the environment.
	chat := openai.NewChatCompletionService(
		option.WithHTTPClient(a.client(limiter)), option.WithMaxRetries(0),
		option.WithBaseURL(baseURL), option.WithAPIKey("fake"))
	return job{items: prompts, workers: 50}.run(t, a, func(ctx context.Context, prompt string) error {
		answer, err := chat.New(ctx, openai.ChatCompletionNewParams{
			Model:    "test",
			Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
		})
		if err == nil && answer.Choices[0].Message.Content != prompt {
			err = fmt.Errorf("prompt %q came back as %q", prompt, answer.Choices[0].Message.Content)
		}
		return err
	})
}

func TestOpenAIJobKeepsToEitherLimit(t *testing.T) {
	const allowed, plenty = 100, 10_000 // prompts a minute
	const ideal = (prompts - allowed) / allowed * time.Minute
	for name, limits := range map[string][2]float64{
		"requests": {allowed, plenty * tokensPerPrompt},
		"tokens":   {plenty, allowed * tokensPerPrompt},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				completePrompts(t, chatAPI(limits[0], limits[1]), &rebound.Limiter{}).check(t, ideal*12/10, prompts/10)
			})
		})
	}
}

func TestOpenAIJobNeedsTheLimiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := errors.Join(completePrompts(t, chatAPI(100, 1e6), nil).errs...)
		if refusal, ok := errors.AsType[*openai.Error](err); !ok || refusal.StatusCode != http.StatusTooManyRequests {
			t.Errorf("got error %v, want items lost to the rate limit", err)
		}
	})
}
