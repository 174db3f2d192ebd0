package recipes

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

const (
	firstChunk = `data: {"choices":[{"delta":{"content":"it "}}]}` + "\n\n"
	lastChunks = `data: {"choices":[{"delta":{"content":"worked"}}]}` + "\n\ndata: [DONE]\n\n"
)

var (
	chatAnswer = reply(http.StatusOK, `{"choices":[{"message":{"role":"assistant","content":"`+goodAnswer+`"}}]}`)
	chatStream = reply(http.StatusOK, firstChunk+lastChunks, "Content-Type", "text/event-stream")
	chatPrompt = openai.ChatCompletionNewParams{
		Model:    "test",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")},
	}
)

// chatAt builds the one service, since openai.NewClient would also read the environment.
func chatAt(url string, opts []option.RequestOption) openai.ChatCompletionService {
	return openai.NewChatCompletionService(append(opts, option.WithBaseURL(url), option.WithAPIKey("fake"))...)
}

func complete(ctx context.Context, chat openai.ChatCompletionService) (string, error) {
	answer, err := chat.New(ctx, chatPrompt)
	if err != nil {
		return "", err
	}
	return answer.Choices[0].Message.Content, nil
}

func completeStreaming(ctx context.Context, chat openai.ChatCompletionService) (text string, err error) {
	stream := chat.NewStreaming(ctx, chatPrompt)
	defer stream.Close()
	for stream.Next() {
		text += stream.Current().Choices[0].Delta.Content
	}
	return text, stream.Err()
}

func TestOpenAI(t *testing.T) {
	for name, tc := range map[string]struct {
		ask    func(context.Context, openai.ChatCompletionService) (string, error)
		answer http.HandlerFunc
	}{
		"whole":  {complete, chatAnswer},
		"stream": {completeStreaming, chatStream},
	} {
		t.Run(name, contract{
			call: func(t *testing.T, url string) (string, error) {
				return tc.ask(bounded(t), chatAt(url, OpenAIOptions(quick())))
			},
			decode: func(t *testing.T, err error) (int, string) {
				e := as[*openai.Error](t, err)
				return e.StatusCode, e.Message
			},
			succeed:   tc.answer,
			refuse:    refusal(`{"error":{"message":"` + badAnswer + `","type":"server_error"}}`),
			plainPOST: true,
		}.check)

		t.Run(name+"/takes minutes", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				opts := OpenAIOptions(quick())
				inMemory(applied(t, opts[0].Apply).HTTPClient.Transport, tc.answer, 9*time.Minute, 9*time.Minute)
				text, err := tc.ask(t.Context(), chatAt("http://127.0.0.1/", opts))
				must(t, err)
				equal(t, "answer", text, goodAnswer)
			})
		})
	}
}

// applied returns what an option sets, in a type that the SDK keeps internal.
func applied[Config any](t *testing.T, apply func(*Config) error) *Config {
	config := new(Config)
	must(t, apply(config))
	return config
}

// A second answer would be different text, so a cut stream has to fail.
func TestOpenAICutStream(t *testing.T) {
	p := quick()
	p.AssumeIdempotent = true
	s, url := serve(t, cut(len(firstChunk), chatStream), chatStream)
	text, err := completeStreaming(bounded(t), chatAt(url, OpenAIOptions(p)))
	s.requests(t, 1)
	equal(t, "text", text, "it ")
	matches(t, err, io.ErrUnexpectedEOF)
}

func TestOpenAIAssumeIdempotent(t *testing.T) {
	p := quick()
	p.AssumeIdempotent = true
	s, url := serve(t, hangUp, reply(http.StatusInternalServerError, "{}"), chatAnswer)
	text, err := complete(bounded(t), chatAt(url, OpenAIOptions(p)))
	must(t, err)
	equal(t, "answer", text, goodAnswer)
	s.requests(t, 3)
}

func TestOpenAIReadsRecoverWhereTheSDKAloneDoes(t *testing.T) {
	for _, status := range []int{408, 409, 500, 501, 520, 529} {
		for who, opts := range map[string][]option.RequestOption{"alone": nil, "recipe": OpenAIOptions(quick())} {
			t.Run(strconv.Itoa(status)+"/"+who, func(t *testing.T) {
				s, url := serve(t, reply(status, "{}", "Retry-After-Ms", "1"), chatAnswer)
				chat := chatAt(url, opts)
				_, err := chat.Get(bounded(t), "id")
				must(t, err)
				s.requests(t, 2)
			})
		}
	}
}

func TestOpenAICompletionIsResentOnlyIfItDidNotRun(t *testing.T) {
	for name, tc := range map[string]struct {
		fault    http.HandlerFunc
		requests int
	}{
		"408":          {reply(http.StatusRequestTimeout, "{}"), 1},
		"409":          {reply(http.StatusConflict, "{}"), 1},
		"500":          {reply(http.StatusInternalServerError, "{}"), 1},
		"500, invited": {reply(http.StatusInternalServerError, "{}", "X-Should-Retry", "true"), 2},
		"529":          {reply(529, "{}"), 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, url := serve(t, tc.fault, chatAnswer)
			_, _ = complete(bounded(t), chatAt(url, OpenAIOptions(quick())))
			s.requests(t, tc.requests)
		})
	}
}
