-- Makes sparks of every fate, and collects garbage on the way.
import Control.Exception (evaluate)
import Control.Monad (forM_)
import Control.Parallel (par, pseq)
import Debug.Trace (traceMarkerIO)
import GHC.Conc (labelThread, myThreadId)

-- The ways to climb so many stairs, up to two at a time.
climbs :: Int -> Integer
climbs n
  | n < 2 = 1
  | n < 12 = climbs (n - 1) + climbs (n - 2)
  | otherwise = long `par` (short `pseq` long + short)
  where
    long = climbs (n - 1)
    short = climbs (n - 2)

main :: IO ()
main = do
  myThreadId >>= (`labelThread` "climber")
  total <- evaluate (climbs 29)
  traceMarkerIO "flooding"
  forM_ [1 .. 30000] $ \n -> evaluate (total `par` product [1 .. total `mod` 50 + n `mod` 9] `par` n)
  print total
