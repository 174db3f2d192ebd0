package recipes

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/rebound/rebound"
)

const (
	overloaded = `{"type":"error","error":{"type":"overloaded_error","message":"` + badAnswer + `"}}`

	overloadedEvent = "event: error\ndata: " + overloaded + "\n\n"
	startEvent      = "event: message_start\n" + `data: {"type":"message_start","message":{"role":"assistant","content":[]}}` + "\n\n"
	textEvent       = "event: content_block_delta\n" +
		`data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"` + goodAnswer + `"}}` + "\n\n"
)

var (
	messageAnswer = reply(http.StatusOK, `{"type":"message","content":[{"type":"text","text":"`+goodAnswer+`"}]}`)
	messagePrompt = anthropic.MessageNewParams{
		Model: "test", MaxTokens: 100,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hello"))},
	}
)

func events(text string) http.HandlerFunc {
	return reply(http.StatusOK, text, "Content-Type", "text/event-stream; charset=utf-8")
}

// messagesAt builds the one service, since anthropic.NewClient would also read the environment.
func messagesAt(url string, opts []option.RequestOption) *anthropic.MessageService {
	return new(anthropic.NewMessageService(append(opts, option.WithBaseURL(url), option.WithAPIKey("fake"))...))
}

func sendMessage(ctx context.Context, messages *anthropic.MessageService) (string, error) {
	answer, err := messages.New(ctx, messagePrompt)
	if err != nil {
		return "", err
	}
	return answer.Content[0].Text, nil
}

func TestAnthropic(t *testing.T) {
	contract{
		call: func(t *testing.T, url string) (string, error) {
			return sendMessage(bounded(t), messagesAt(url, AnthropicOptions(quick())))
		},
		decode: func(t *testing.T, err error) (int, string) {
			e := as[*anthropic.Error](t, err)
			return e.StatusCode, e.Message
		},
		succeed:   messageAnswer,
		refuse:    refusal(overloaded),
		plainPOST: true,
	}.check(t)
}

func TestAnthropicMessageIsResentOnlyIfItDidNotRun(t *testing.T) {
	for name, tc := range map[string]struct {
		fault    http.HandlerFunc
		requests int
	}{
		"529":            {reply(529, overloaded), attempts},
		"529, forbidden": {reply(529, overloaded, "X-Should-Retry", "false"), 1},
		"408":            {reply(http.StatusRequestTimeout, "{}"), 1},
		"409":            {reply(http.StatusConflict, "{}"), 1},
		"500":            {reply(http.StatusInternalServerError, "{}"), 1},
		"500, invited":   {reply(http.StatusInternalServerError, "{}", "X-Should-Retry", "true"), attempts},
		"504":            {reply(http.StatusGatewayTimeout, "{}"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, url := serve(t, tc.fault)
			_, err := sendMessage(bounded(t), messagesAt(url, AnthropicOptions(quick())))
			_ = as[*anthropic.Error](t, err)
			s.requests(t, tc.requests)
		})
	}
}

func TestAnthropicAnswerMayTakeMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := AnthropicOptions(quick())
		inMemory(applied(t, opts[0].Apply).HTTPClient.Transport, messageAnswer, 5*time.Minute, 4*time.Minute)
		text, err := sendMessage(t.Context(), messagesAt("http://127.0.0.1/", opts))
		must(t, err)
		equal(t, "answer", text, goodAnswer)
	})
}

func watchingStreams() rebound.Policy {
	p := quick()
	p.Classify = OverloadedStream
	return p
}

func TestOverloadedStream(t *testing.T) {
	good := events(startEvent + textEvent)
	for name, tc := range map[string]struct {
		steps    []http.HandlerFunc
		requests int
		text     string
		failed   bool
	}{
		"first":           {[]http.HandlerFunc{events(overloadedEvent), good}, 2, goodAnswer, false},
		"after a comment": {[]http.HandlerFunc{events(": wait\r\n\r\n" + overloadedEvent), good}, 2, goodAnswer, false},
		"lasting":         {[]http.HandlerFunc{events(overloadedEvent)}, attempts, "", true},
		"once begun":      {[]http.HandlerFunc{events(startEvent + overloadedEvent), good}, 1, "", true},
		"another error": {[]http.HandlerFunc{
			events("event: error\n" + `data: {"type":"error","error":{"type":"api_error"}}` + "\n\n"), good}, 1, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			s, url := serve(t, tc.steps...)
			stream := messagesAt(url, AnthropicOptions(watchingStreams())).NewStreaming(bounded(t), messagePrompt)
			defer stream.Close()
			var text string
			for stream.Next() {
				text += stream.Current().Delta.Text
			}
			equal(t, "text", text, tc.text)
			if tc.failed {
				_ = as[*anthropic.Error](t, stream.Err())
			} else {
				must(t, stream.Err())
			}
			s.requests(t, tc.requests)
		})
	}
}

func TestOverloadedStreamHoldsOnlyTheFirstEvent(t *testing.T) {
	_, url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, startEvent)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	ctx := bounded(t)
	stream := messagesAt(url, AnthropicOptions(watchingStreams())).NewStreaming(ctx, messagePrompt)
	defer stream.Close()
	equal(t, "an event came", stream.Next(), true)
	equal(t, "its type", stream.Current().Type, "message_start")
	must(t, ctx.Err())
}
