package recipes

import (
	"context"
	"errors"
	"sync"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/rebound/rebound"
)

// CompleteAll gets an answer to every prompt, as fast as the account's limits
// allow. A prompt that failed has a nil answer.
//
// account is your option.WithAPIKey. The Limiter reads the API's headers for
// requests and for tokens, so you need not know your tier.
func CompleteAll(ctx context.Context, prompts []openai.ChatCompletionNewParams, account ...option.RequestOption) ([]*openai.ChatCompletion, error) {
	paced := OpenAIOptions(rebound.Policy{Limiter: &rebound.Limiter{MaxInFlight: 32}})
	chat := openai.NewChatCompletionService(append(paced, account...)...)

	answers, errs := make([]*openai.ChatCompletion, len(prompts)), make([]error, len(prompts))
	var wg sync.WaitGroup
	for i, prompt := range prompts {
		wg.Go(func() { answers[i], errs[i] = chat.New(ctx, prompt) })
	}
	wg.Wait()
	return answers, errors.Join(errs...)
}
