#define WIDTH 128
#include "body.hlsli"
